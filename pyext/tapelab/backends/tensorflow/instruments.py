"""All our hooks into TensorFlow, and when they are in place.

The light hooks cost nothing per op, and are there while any cell runs. The rest, and the op
callback, are there only while something records.
"""

from tapelab.backends.observer import BaseObserver
from tapelab.backends.tensorflow import layers, private
from tapelab.backends.tensorflow.eager import custom_gradients, exits, ops, optimizers, tapes
from tapelab.backends.tensorflow.functions import calls
from tapelab.backends.tensorflow.heap import heap
from tapelab.backends.tensorflow.hooks import Hooks
from tapelab.backends.tensorflow.thread_state import all_observers, thread
from tapelab.backends.tensorflow.tracing import graph_recorder, retracing

light, _full = Hooks(), Hooks()
for module in (layers, graph_recorder, tapes, optimizers):
    module.add_hooks(light)
for module in (ops, calls):
    module.add_hooks(light, _full)
for module in (custom_gradients, exits, retracing):
    module.add_hooks(_full)


def attach(observer: BaseObserver) -> None:
    heap.start_over()
    light.hold(observer)
    _full.hold(observer)
    thread.callback = ops.op_ran
    private.add_op_callback(ops.op_ran)
    thread.observers.append(observer)
    all_observers.add(observer)


def detach(observer: BaseObserver) -> None:
    all_observers.discard(observer)
    thread.observers = [other for other in thread.observers if other is not observer]
    if not thread.observers:
        thread.mirrors, thread.pending = [], {}
        private.remove_op_callback(ops.op_ran)
    _full.release(observer)
    light.release(observer)
