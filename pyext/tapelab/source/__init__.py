"""The user's program: its lines, its syntax and its names."""
