"""The engines, seen from outside: each captures a Trace, and replays it."""
