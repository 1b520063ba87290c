"""Which value came from which, through tensors and through plain Python."""
