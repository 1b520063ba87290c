"""Looking through a Trace for anything that belongs to an engine."""

import gc
from types import CodeType, FunctionType, ModuleType

from tapelab.source.program import Program

_ENGINES = ("tapelab.engine", "tapelab.ops", "tapelab.tf", "tensorflow", "keras")


def engine_objects_in(trace):
    """The names of their classes."""
    found, seen, todo = set(), set(), [trace]
    while todo:
        thing = todo.pop()
        is_code = isinstance(thing, (type, ModuleType, FunctionType, CodeType, Program))
        if id(thing) not in seen and not is_code:
            seen.add(id(thing))
            if type(thing).__module__.startswith(_ENGINES):
                found.add(type(thing).__name__)
            todo += gc.get_referents(thing)
    return found
