"""Observing eager TensorFlow: its ops, variables, tapes, custom gradients and exits to numpy."""
