"""A trace read as training: its layers, its loss and its updates."""
