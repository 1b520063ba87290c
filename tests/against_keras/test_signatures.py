"""Our names and signatures against TensorFlow's."""

import inspect
import operator

import pytest

from support.both_engines import real
from tapelab import tf
from tapelab.tf._namespaces import offered_in, real_names

NAMES = sorted(f"{home}.{name}"[3:] for home, name in offered_in(tf) if "compat" not in home)
METHODS = {
    "keras.Model": "compile fit evaluate predict train_on_batch test_on_batch compute_loss",
    "keras.layers.MultiHeadAttention": "call",
    "keras.layers.LSTM": "call",
    "data.Dataset": "shuffle batch take skip repeat enumerate cache prefetch filter",
}
CHECKED = [name for name in NAMES if name.startswith("keras.")]
CHECKED += [f"{owner}.{name}" for owner, names in METHODS.items() for name in names.split()]
# Their arguments are sorted out by hand, and test_programs.py compares the results.
BY_POSITION = {"keras.Loss", "keras.losses.Loss", "keras.Model", "keras.models.Model"}


def positional(thing):
    """Up to a `*args`, which is handed to the next class's `__init__`."""
    signature = inspect.signature(thing.__init__ if inspect.isclass(thing) else thing)
    parameters = [p for p in signature.parameters.values() if p.name != "self"]
    return [p for p in parameters if p.kind is p.POSITIONAL_OR_KEYWORD]


def is_same_default(ours, theirs):
    """Ours may be the more lenient, and None may stand for a name made of the class's."""
    if theirs.default is theirs.empty or (ours.default is None and ours.name == "name"):
        return True
    return theirs.default in (ours.default, (ours.default,) * 2)


def test_every_name_of_ours_is_one_of_tensorflows():
    lacking = [name for name in NAMES if not has(real(), name)]
    assert lacking == []


def test_every_name_that_we_send_people_to_tensorflow_for_is_there():
    listed = [f"{home}.{name}"[3:] for home, names in real_names().items() for name in names]
    assert len(listed) > 1000
    assert [name for name in listed if not has(real(), name)] == []


def has(module, name):
    try:
        operator.attrgetter(name)(module)
    except AttributeError:
        return False
    return True


@pytest.mark.parametrize("name", sorted(set(CHECKED) - BY_POSITION))
def test_arguments_by_position_mean_the_same(name):
    ours, theirs = (operator.attrgetter(name)(module) for module in (tf, real()))
    if name.endswith(".Optimizer"):  # it hands all of its arguments to this class
        theirs = next(kind for kind in theirs.__mro__ if kind.__name__ == "BaseOptimizer")
    if callable(ours):
        ours, theirs = positional(ours), positional(theirs)
        assert [p.name for p in ours] == [p.name for p in theirs[: len(ours)]]
        assert [
            a.name for a, b in zip(ours, theirs, strict=False) if not is_same_default(a, b)
        ] == []


@pytest.mark.parametrize("name", [name for name in NAMES if name.startswith("keras.layers.")])
def test_every_argument_of_a_layer_is_honoured_or_refused_by_name(name):
    ours, theirs = (operator.attrgetter(name)(module) for module in (tf, real()))
    if not inspect.isclass(ours):
        return
    parameters = positional(theirs)
    given = {"cell": tf.keras.layers.GRUCell(1), "layer": tf.keras.layers.GRU(1), "rate": 0.5}
    given["cells"] = [given["cell"]]
    given |= {"activation": "relu", "target_shape": [1], "dims": [1], "function": abs}
    needed = {p.name: given.get(p.name, 1) for p in parameters if p.default is p.empty}
    needed |= {"shape": (1,)} if "InputLayer" in name else {}
    for parameter in parameters:
        if parameter.default is not parameter.empty:
            try:
                ours(**{parameter.name: parameter.default, **needed})
            except ValueError as error:
                assert f"`{parameter.name}`" in str(error)
    with pytest.raises(ValueError, match="`colour`"):
        ours(**needed, colour="red")
