"""The operations that are not behind a Python operator, one family to a file."""
