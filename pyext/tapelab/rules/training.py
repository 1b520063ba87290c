"""The bugs that raise nothing and give no None: the model trains, badly."""

from collections.abc import Callable, Iterator

from tapelab.analysis.training.training_loop import TrainingLoop
from tapelab.rules.cause import Cause
from tapelab.rules.loss import logits
from tapelab.rules.loss.broadcast import label_broadcast
from tapelab.rules.loss.regularisation import regularisation_left_out
from tapelab.rules.loss.softmax_axis import softmax_axis
from tapelab.rules.loss.swapped import swapped_arguments
from tapelab.rules.signal.dead_layer import dead_layer
from tapelab.rules.signal.depth import vanishing_or_exploding
from tapelab.rules.signal.masked_row import masked_row
from tapelab.rules.updates.never_asked import never_asked
from tapelab.rules.updates.never_updated import never_updated
from tapelab.rules.updates.uphill import uphill
from tapelab.rules.updates.wrong_variable import wrong_variable

# Causes come before what they may lead to. A new kind of finding about training joins this list.
CHECKS: list[Callable[[TrainingLoop], Iterator[Cause]]] = [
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
