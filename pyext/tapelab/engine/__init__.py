"""Tensors, variables, tapes and the backward pass, on numpy alone.

Read in this order: tensor, op, apply, arithmetic, tape, backward, gradient_tape.
"""

# Tensor and the ops behind its operators need each other; this end must load first.
from tapelab.engine import tensor as tensor
