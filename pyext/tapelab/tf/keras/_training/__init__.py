"""Losses, metrics and optimizers, and the `fit` that uses them."""
