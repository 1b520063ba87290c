"""Tensors, variables, tapes and the backward pass, on numpy alone.

Read in this order: op, apply, tape, backward. Then operators/arithmetic shows ops being
declared, and autodiff/gradient_tape builds TensorFlow's GradientTape on a tape.
"""

import tapelab.engine.operators.overloads  # noqa: F401  (it gives Tensor its operators)
