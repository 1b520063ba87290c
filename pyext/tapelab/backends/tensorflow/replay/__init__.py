"""Running recorded ops again, with TensorFlow's own kernels, rules and tapes."""
