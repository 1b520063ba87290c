"""Bare cells in which showing a gradient could run the user's code, for both engines."""

RECOMPUTED = """
    runs, w = [], tf.Variable(2.0)
    def body(a, b):
        runs.append(1)
        return a * b * w
    x = tf.Variable(3.0)
    h = x * 1
    y = tf.recompute_grad(body)(h, h)"""
EXITING = """
    @tf.custom_gradient
    def f(x):
        def rule(upstream):
            raise SystemExit(3)
        return x * x, rule
    y = f(tf.Variable(3.0))"""
