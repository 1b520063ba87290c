"""Watching a program run, and the plain Trace of facts that comes of it."""
