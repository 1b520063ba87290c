"""Running recorded steps again, with TensorFlow's own kernels, rules and tapes."""
