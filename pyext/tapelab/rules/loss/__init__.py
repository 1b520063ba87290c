"""The loss is not the one that was meant."""
