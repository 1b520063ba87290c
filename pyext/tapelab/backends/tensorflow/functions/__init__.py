"""Seeing into a tf.function, and so into `fit`, without changing what it computes.

The compiled call always runs, untouched. For a few calls, its graph is also re-executed op by op
on copies of the variables, with real eager tapes where the function had its own.
"""
