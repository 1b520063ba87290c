"""Tensors, variables, tapes and the backward pass, on numpy alone.

Read in this order: op, apply, tape, backward. Then operators/arithmetic shows ops being
declared, and autodiff/gradient_tape puts TensorFlow's manners around a tape.
"""

# Tensor and the ops behind its operators need each other; this end must load first.
from tapelab.engine import tensor as tensor
