"""What is noted of a tf.function while TensorFlow traces it, for when it is called."""
