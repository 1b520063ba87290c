"""What `tf` offers, what it says about the rest, and what importing it costs."""

import subprocess
import sys
from types import ModuleType

import pytest

from tapelab import tf
from tapelab.engine.operators.elementwise import Elementwise


def namespaces(module=tf):
    yield module
    for name in module.__all__:
        member = getattr(module, name)
        if isinstance(member, ModuleType) and member.__name__ == f"{module.__name__}.{name}":
            yield from namespaces(member)


@pytest.mark.parametrize("module", list(namespaces()), ids=lambda module: module.__name__)
def test_no_helper_leaks_into_a_namespace(module):
    public = {name for name in vars(module) if name[0].isalpha()}
    assert public <= set(module.__all__) == set(dir(module))


@pytest.mark.parametrize("module", list(namespaces()), ids=lambda module: module.__name__)
def test_elementwise_ops_are_offered_behind_a_signature(module):
    """It gives them TensorFlow's argument names, and the observer counts on its frame."""
    assert not [name for name in dir(module) if isinstance(getattr(module, name), Elementwise)]


@pytest.mark.parametrize(
    ("namespace", "name", "nearest"),
    [
        (tf, "reduce_summ", "tf.reduce_sum"),
        (tf, "log", "tf.math.log"),
        (tf, "Session", "tf.compat.v1.Session"),
        (tf.nn, "rellu", "tf.nn.relu"),
        (tf.keras.optimizers, "adam", "tf.keras.optimizers.Adam"),
        (tf.keras.layers, "Conv2d", "tf.keras.layers.Conv2D"),
        (tf.compat.v1, "placeholdr", "tf.compat.v1.placeholder"),
    ],
)
def test_a_missing_name_suggests_the_nearest(namespace, name, nearest):
    with pytest.raises(AttributeError, match=rf"does not offer .*{name}\. .* is {nearest}\.$"):
        getattr(namespace, name)


@pytest.mark.parametrize(
    "code",
    [
        "tf.saved_model",
        "tf.strings",
        "tf.keras.applications",
        "tf.keras.layers.Conv3D",
        "tf.keras.Sequential().save",
        "tf.data.Dataset.range(3).window",
        "from tapelab.tf.keras import applications",
        "from tapelab.tf.keras.applications import ResNet50",
        "from tapelab.tf.keras.layers import Conv3D",
    ],
)
def test_a_name_that_only_tensorflow_has_gives_the_import(code):
    with pytest.raises((AttributeError, ImportError), match="`import tensorflow as tf`") as error:
        exec(code)
    assert "nearest" not in str(error.value)


def test_a_name_that_is_near_nothing_gets_no_hint():
    with pytest.raises(AttributeError, match=r"tf\.banana\. Nor does TensorFlow\.$"):
        tf.banana  # noqa: B018


def run_python(source):
    done = subprocess.run([sys.executable, "-c", source], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_importing_tf_loads_nothing_heavy():
    loaded = run_python("import sys; from tapelab import tf; print(*sys.modules)").split()
    heavy = {
        "IPython",
        "anywidget",
        "graphviz",
        "numpy.random",
        "tapelab.trace",
        "tapelab.tf.keras",
    }
    assert "tapelab.tf" in loaded
    assert heavy.isdisjoint(loaded)


def test_a_tensorflow_1_script_runs_at_top_level_and_can_switch_back():
    script = """
import tapelab.tf.compat.v1 as tf
tf.disable_eager_execution()
for _ in range(2):
    tf.reset_default_graph()
    x = tf.placeholder(tf.float32, [None])
    w = tf.get_variable("w", initializer=2.0)
    (slope,) = tf.gradients(tf.nn.relu(w * x), w)
    sess = tf.InteractiveSession()
    tf.global_variables_initializer().run()
    print(slope.eval({x: [1, -5, 3]}), tf.executing_eagerly())
    sess.close()
tf.enable_eager_execution()
print(tf.constant(2) * 3)
"""
    assert run_python(script) == "4.0 False\n" * 2 + "tf.Tensor(6, shape=(), dtype=int32)\n"
