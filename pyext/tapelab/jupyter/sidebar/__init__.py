"""The kernel's half of "Watched variables", and %tape_vars.

The data goes one way: an engine's observer → watcher → registry → summary → channel or table.
"""
