"""What the kernel sends to Colab and to VS Code. `make test-all` runs this on Colab's packages."""

import importlib.util
import json
from contextlib import closing

import pytest

from support.kernel import Kernel
from tapelab.render.view import MIME_TYPE

WIDGET = "application/vnd.jupyter.widget-view+json"
SQUARES = "%%tape\nx = tf.Variable(3.0)\ny = x * x\nz = y * y"
LOAD = "%load_ext tapelab\nfrom tapelab import tf"
ENGINES = ["from tapelab import tf"]
ENGINES += ["import tensorflow as tf"] * bool(importlib.util.find_spec("tensorflow"))
pytestmark = pytest.mark.slow  # each test starts a kernel


@pytest.fixture
def colab():
    with closing(Kernel("colab")) as kernel:
        assert kernel.run(LOAD) == []
        yield kernel


def shown(outputs):
    return [output["data"] for output in outputs if "data" in output]


def what_if(colab, data):
    question = {"live": data[MIME_TYPE]["live"], "scene": 0, "source": 0, "to": 1.5}
    return colab.call_from_colab("tapelab.ask", question)["data"]["application/json"]


@pytest.mark.parametrize("engine", ENGINES)
def test_the_readmes_example_in_colab(colab, engine):
    colab.run(engine)
    (data,) = shown(colab.run(SQUARES))
    assert set(data) == {MIME_TYPE, "text/html", "text/plain"}
    assert "d z / d x = 108" in data["text/plain"]
    assert "<td>108</td>" in data["text/html"] and "<script>" in data["text/html"]
    assert what_if(colab, data)["content"]["rows"][0]["gradient"]["text"] == "13.5"
    assert "x ()" in " ".join(colab.printed("%tape_vars").split())


def test_an_output_that_carries_its_script_stays_under_a_megabyte(colab):
    cell = """%%tape --experiments 0
from tapelab import tf
x = tf.random.normal([320, 20])
model = tf.keras.Sequential([tf.keras.layers.Dense(32, "tanh") for _ in range(100)])
model.compile("adam", "mse")
history = model.fit(x, x[:, :1] * tf.ones(32), verbose=0)"""
    (data,) = shown(colab.run(cell))
    assert "<script>" in data["text/html"] and len(json.dumps(data, indent=1)) < 1e6


def test_two_equal_cells_keep_a_recording_each(colab):
    first, second, again = (shown(colab.run(SQUARES, key))[0] for key in "aba")
    assert "refusal" in what_if(colab, first)
    assert "content" in what_if(colab, second) and "content" in what_if(colab, again)


def test_a_finding_names_an_earlier_cell_by_its_number(colab):
    colab.run("def step(v):\n    return tf.round(v)\n")
    (data,) = shown(colab.run("%%tape\ny = step(tf.Variable(1.4))"))
    assert "line 2 of cell [3] (`return tf.round(v)`)" in data["text/plain"]


def test_both_traceback_handlers_work_and_unloading_leaves_colabs(colab):
    (error,) = colab.run("tf.ones([2]) + tf.ones([3])")
    assert "InvalidArgument" in error["ename"] and "tapelab/" not in "".join(error["traceback"])
    assert colab.printed("import no_such_module") == "Try pip.\n"
    colab.run("%unload_ext tapelab")
    assert colab.printed("import no_such_module") == "Try pip.\n"
    assert "tapelab/" in "".join(colab.run("tf.ones([2]) + tf.ones([3])")[0]["traceback"])


def test_loading_imports_only_what_the_magic_needs():
    heavy = "anywidget ipywidgets jupyterlab keras matplotlib nbformat pygraphviz pytest tensorflow"
    with closing(Kernel()) as kernel:
        kernel.run("import sys\nbefore = set(sys.modules)")
        kernel.run(LOAD)
        loaded = kernel.printed("print(*set(sys.modules) - before)").split()
    assert "tapelab.jupyter.magic" in loaded and not set(heavy.split()) & set(loaded)


def test_only_a_client_without_the_lab_extension_is_sent_a_widget():
    with closing(Kernel()) as kernel:
        kernel.run(LOAD)
        kernel.greet_as_lab_extension()
        (with_extension,) = shown(kernel.run(SQUARES))
        assert kernel.printed("import sys; print('ipywidgets' in sys.modules)") == "False\n"
        kernel.client.session.session = "another tab"
        (without,) = shown(kernel.run(SQUARES))
    assert WIDGET not in with_extension and "live" in with_extension[MIME_TYPE]
    assert WIDGET in without


def test_in_vs_code_the_inspector_does_not_depend_on_its_widget():
    with closing(Kernel("vscode")) as kernel:
        kernel.run(LOAD)
        inspector, line = shown(kernel.run(SQUARES))
        (static,) = shown(kernel.run(SQUARES.replace("%%tape", "%%tape --static")))
    assert WIDGET not in inspector and "<script>" in inspector["text/html"]
    assert set(line) == {WIDGET, "text/html"}
    assert "<script>" in static["text/html"] and "live" not in static[MIME_TYPE]


def test_there_is_a_graph_when_the_debugger_was_on_before_the_first_cell():
    with closing(Kernel()) as kernel:
        kernel.start_debugger()
        kernel.run(LOAD)
        (data,) = shown(kernel.run(SQUARES))
    (picture,) = data[MIME_TYPE]["scenes"][0]["pictures"]
    assert picture.get("problem") is None
    assert [node["title"] for node in picture["nodes"]] == ["x", "y = x * x", "z = y * y"]
