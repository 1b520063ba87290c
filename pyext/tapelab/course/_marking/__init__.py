"""Marking one submission. Its code runs in one sandbox, and the checks in another."""
