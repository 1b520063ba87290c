"""The update is not the one that was meant."""
