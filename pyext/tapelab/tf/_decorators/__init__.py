"""tf.function, tf.custom_gradient and their relatives."""
