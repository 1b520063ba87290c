"""The bugs that raise nothing and give no None: the model trains, badly."""

from collections.abc import Callable, Iterator

from tapelab.explain.findings.cause import Cause
from tapelab.explain.findings.loss import logits
from tapelab.explain.findings.loss.broadcast import label_broadcast
from tapelab.explain.findings.loss.regularisation import regularisation_left_out
from tapelab.explain.findings.loss.softmax_axis import softmax_axis
from tapelab.explain.findings.loss.swapped import swapped_arguments
from tapelab.explain.findings.signal.dead_layer import dead_layer
from tapelab.explain.findings.signal.depth import vanishing_or_exploding
from tapelab.explain.findings.signal.masked_row import masked_row
from tapelab.explain.findings.updates.never_asked import never_asked
from tapelab.explain.findings.updates.never_updated import never_updated
from tapelab.explain.findings.updates.uphill import uphill
from tapelab.explain.findings.updates.wrong_variable import wrong_variable
from tapelab.explain.training.series import Series

# Causes come before what they may lead to. A new kind of finding about training joins this list.
CHECKS: list[Callable[[Series], Iterator[Cause]]] = [
    label_broadcast,
    swapped_arguments,
    softmax_axis,
    logits.squashed_twice,
    logits.probabilities_as_logits,
    logits.logits_as_probabilities,
    masked_row,
    wrong_variable,
    uphill,
    vanishing_or_exploding,
    dead_layer,
    regularisation_left_out,
    never_updated,
    never_asked,
]
