"""Activations, losses and convolution."""
