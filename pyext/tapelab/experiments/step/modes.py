"""Do training mode and inference mode agree?"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tapelab.analysis.step.modes import LayerCall, NormCall, dropout_calls, norm_calls
from tapelab.common.arrays import Array
from tapelab.experiments.step.examples import training_batches
from tapelab.experiments.step.step_copy import Arrays, StepCopy
from tapelab.trace.computation import Substitute
from tapelab.trace.facts import OpRecord

_EXAMPLES, _FEWEST_BATCHES = 256, 8  # enough to know a loss to a tenth or so


@dataclass(frozen=True)
class ModeLosses:
    """All are on the same batches. The last two are of the model as the run left it."""

    untrained: float
    training: float
    inference: float

    @property
    def gain_lost(self) -> float:
        """Of what training gained, the share that inference mode gives up again."""
        gain = self.untrained - self.training
        return (self.inference - self.training) / gain if gain > 0 else 0.0


def without_dropout(calls: Sequence[LayerCall]) -> dict[int, Substitute]:
    return {call.output.id: Substitute(call.input) for call in calls}


def by_the_batch(calls: Sequence[NormCall]) -> dict[int, Substitute]:
    """Training mode, for layers whose moving statistics are still 0 and 1."""
    return {c.input.id: Substitute(c.input, standardised=c.averaged_axes) for c in calls}


class Modes:
    def __init__(self, copy: StepCopy) -> None:
        self.copy, self._trace = copy, copy.index.trace
        self.dropouts, self.all_norms = dropout_calls(copy.parts), norm_calls(copy.parts)
        self.norms = [call for call in self.all_norms if call.uses_the_batch]

    @cached_property
    def batches(self) -> list[Arrays]:
        batches = training_batches(self.copy)
        count = min(len(batches), max(_FEWEST_BATCHES, _EXAMPLES // self.copy.parts.batch_size))
        return [batches[i * len(batches) // count] for i in range(count)]

    @cached_property
    def losses(self) -> ModeLosses:
        copy, batches = self.copy, self.batches
        return ModeLosses(
            float(copy.losses(copy.first_weights, batches).sum()),
            float(copy.losses(copy.last_weights, batches).sum()),
            float(self.in_inference(batches).sum()),
        )

    @property
    def has_losses(self) -> bool:
        """Whether they have been measured, which a model whose modes agree is spared."""
        return "losses" in vars(self)

    @cached_property
    def inference_substitutes(self) -> dict[int, Substitute]:
        """With these, the copy runs in inference mode."""
        norms = {call.output.id: self._by_moving_statistics(call) for call in self.norms}
        return without_dropout(self.dropouts) | norms

    def in_inference(self, batches: Sequence[Arrays]) -> Array:
        """Each term of the loss, as `evaluate` would give it."""
        function = self.copy.whole(self.inference_substitutes)
        return self.copy.losses(self.copy.last_weights, batches, function)

    def moving_statistics(self, call: NormCall) -> tuple[Array, Array]:
        """The mean and the standard deviation, in the last step."""
        mean, variance = (self._last(key) for key in call.norm[:2])
        shape = call.feature_shape
        return mean.reshape(shape), np.sqrt(variance + call.norm.epsilon).reshape(shape)

    def disagreement(self, call: NormCall) -> float:
        """How far apart the two modes put the standardised values of the last batch.

        It needs no copy, so a model whose statistics are right costs nothing.
        """
        x = next((c.input for c in self._last_norms if c.norm == call.norm), call.input)
        mean, deviation = self.moving_statistics(call)
        axes, given = call.averaged_axes, x.array.astype(np.float32)
        own_mean = given.mean(axes, keepdims=True)
        own_deviation = np.sqrt(given.var(axes, keepdims=True) + call.norm.epsilon)
        shift, stretch = (own_mean - mean) / deviation, own_deviation / deviation - 1
        return float(np.sqrt(np.mean(shift**2 + stretch**2)))

    def share_between_batches(self, call: NormCall) -> float:
        """Of the variance of the layer's input. By chance it is at most 1 / the batch size."""
        copy, parts = self.copy, self.copy.parts
        function = copy.function([*parts.weights, *parts.data, *parts.draws], [call.input])
        inputs = (function.values([*copy.last_weights, *b, *copy.draws()])[0] for b in self.batches)
        axes = call.averaged_axes
        means, variances = zip(*((x.mean(axes), x.var(axes)) for x in inputs), strict=True)
        between = float(np.var(means, axis=0).sum())
        return between / (between + float(np.mean(variances, axis=0).sum())) if between else 0.0

    def has_first_statistics(self, call: NormCall) -> bool:
        """Whether the layer has never yet run in training mode."""
        mean, variance = (self._last(key) for key in call.norm[:2])
        return not mean.any() and bool((variance == 1).all())

    @cached_property
    def statistics_are_final(self) -> bool:
        """False if another loop, or other code, went on to change them."""
        loop, program = self.copy.loop, self._trace.program
        began, ended = (network.context.call.time for network in (loop.first, loop.networks[-1]))
        for call in self.norms:
            for later in self._trace.assignments.get(call.norm.moving_mean, ()):
                stack = program.stack(later.call_stack)
                is_elsewhere = stack.sites != call.stack.sites and not stack.is_keras_own
                if later.time > ended or (later.time > began and is_elsewhere):
                    return False
        return True

    @property
    def inference_was_used(self) -> bool:
        """Whether the run validated the model, or another line ran it."""
        loop, names = self.copy.loop, self.copy.index.names
        if any(name.startswith("val_") for logs in loop.history.epochs for name in logs):
            return True
        weights, began = {x.id for x in self.copy.parts.weights}, loop.first.context.call.time
        own = {names.stack(record).site for record in self.copy.parts.records}
        return any(
            record.time > began
            and not weights.isdisjoint(x.id for x in record.inputs)
            and names.stack(record).site not in own
            for record in self._trace.all(OpRecord)
        )

    @cached_property
    def _last_norms(self) -> list[NormCall]:
        return norm_calls(self.copy.last)

    def _by_moving_statistics(self, call: NormCall) -> Substitute:
        mean, deviation = self.moving_statistics(call)
        gamma, beta = (
            np.float32(default) if key is None else self._last(key).reshape(mean.shape)
            for key, default in ((call.norm.gamma, 1), (call.norm.beta, 0))
        )
        factor = np.where(gamma == 0, 1e-12, gamma) / deviation
        return Substitute(call.input, mean - beta / factor, factor)

    def _last(self, variable: int) -> Array:
        call = self.copy.loop.last.context.call
        assigned = [
            a.value for a in self._trace.assignments.get(variable, ()) if a.time < call.time
        ]
        values = [self._trace.tensors.get(variable), *assigned]
        values += [source for source in call.sources if source.id == variable]
        return next(x for x in reversed(values) if x is not None).array
