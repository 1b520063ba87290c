"""The softmax or the sigmoid that a model ends in."""

import numpy as np

from tapelab.analysis.training.losses import axes_adding_to_one
from tapelab.analysis.training.network import SQUASHING, Network
from tapelab.common.traits import Trait
from tapelab.trace.facts import OpRecord
from tapelab.trace.values import Value


def last_squashes(network: Network) -> list[OpRecord]:
    """Of the output. Keras's losses skip the last one, which then leads to nothing."""
    traits = {*SQUASHING, Trait.LOG_NORMALISES}
    records = network.once_each(
        [record for record in network.recorded if record.op.traits & traits]
    )
    return [
        record
        for record in records
        if record.outputs[0].id not in network.before_a_layer
        and (record.outputs[0].id in network.upstream or is_skipped_by_keras(network, record))
    ]


def is_skipped_by_keras(network: Network, record: OpRecord) -> bool:
    """Whether it is the model's last activation, whose logits the loss took in its place."""
    logits = network.behind(record.inputs[0])
    is_the_output = logits.id in network.upstream and logits.id not in network.before_a_layer
    if record.outputs[0].id in network.upstream or not is_the_output:
        return False
    # In a compiled step Keras also sees through a softmax of the user's.
    losses = (network.loss_of(s) for s in network.users_onwards(logits))
    return bool(network.layers_of(record)) or any(loss and not loss.takes_logits for loss in losses)


def are_distributions(scores: Value) -> bool:
    """However they were made, as by averaging several models."""
    is_varied = len(scores.shape) > 1 and scores.shape[0] > 1 and np.ptp(scores.array, axis=0).any()
    return bool(is_varied) and len(scores.shape) - 1 in axes_adding_to_one(scores.array)


def name_of(squash: OpRecord) -> str:
    return "sigmoid" if Trait.SQUASHES in squash.op else "softmax"
