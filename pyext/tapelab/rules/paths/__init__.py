"""Gradients that are None, or that have lost a path."""
