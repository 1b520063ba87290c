"""All our hooks into TensorFlow, and when they are in place."""

from tapelab.backends.tensorflow import private
from tapelab.backends.tensorflow.call_stack import CallStacks
from tapelab.backends.tensorflow.eager.exits import ExitHooks
from tapelab.backends.tensorflow.eager.listener import Listeners, TensorFlowObserver
from tapelab.backends.tensorflow.eager.ops import OpHooks
from tapelab.backends.tensorflow.eager.optimizers import OptimizerHooks
from tapelab.backends.tensorflow.eager.rules import RuleHooks
from tapelab.backends.tensorflow.eager.tapes import TapeHooks
from tapelab.backends.tensorflow.functions.calls import CallHooks
from tapelab.backends.tensorflow.functions.script import Scribe
from tapelab.backends.tensorflow.heap import heap
from tapelab.backends.tensorflow.hooks import Hooks
from tapelab.backends.tensorflow.layers import Layers


class Instruments:
    """The light hooks cost nothing per op, and are there while any cell runs. The rest, and
    the op callback, are there only while something records."""

    def __init__(self) -> None:
        layers = Layers()
        stacks = CallStacks(layers)
        self.threads = Listeners(stacks)
        scribe = Scribe(self.threads, stacks)
        self.tapes, self.calls = TapeHooks(self.threads, scribe), CallHooks(self.threads)
        self._ops = OpHooks(self.threads)
        self.light, self._full = Hooks(), Hooks()
        for light in (layers, scribe, self.tapes, OptimizerHooks(self.threads, scribe)):
            light.add_hooks(self.light)
        for both in (self._ops, self.calls):
            both.add_hooks(self.light, self._full)
        for full in (RuleHooks(self.threads), ExitHooks(self.threads)):
            full.add_hooks(self._full)

    def attach(self, observer: TensorFlowObserver) -> None:
        heap.start_over()
        self.light.hold(observer)
        self._full.hold(observer)
        listener = self.threads.listener
        listener.callback = self._ops.op_ran
        private.add_op_callback(listener.callback)
        listener.observers.append(observer)

    def detach(self, observer: TensorFlowObserver) -> None:
        listener = self.threads.listener
        listener.observers = [other for other in listener.observers if other is not observer]
        if not listener.observers:
            listener.shadows, listener.pending = [], {}
            private.remove_op_callback(self._ops.op_ran)
        self._full.release(observer)
        self.light.release(observer)
