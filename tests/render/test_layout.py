"""Graphviz in a child process: missing, slow, killed and interrupted."""

import os
import signal
import sys
import threading

import pytest

from tapelab.render.graphviz import layout

CELL = "x = tf.Variable(3.0)\ny = x * x"
DOT = "digraph { a -> b }"


@pytest.fixture
def child(monkeypatch):
    child = layout._Child()
    monkeypatch.setattr(layout, "_child", child)
    yield child
    child.stop()


@pytest.fixture
def no_pygraphviz(child, monkeypatch, tmp_path):
    (tmp_path / "pygraphviz.py").write_text("raise ImportError('libX11.so.6 is missing')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setenv("PATH", str(tmp_path))


@pytest.fixture
def stuck(child, monkeypatch):
    monkeypatch.setattr(layout, "_CHILD", [sys.executable, "-c", "import time; time.sleep(600)"])


def test_without_graphviz_all_but_the_picture_works(shell, no_pygraphviz, tmp_path):
    rec = shell.tape(CELL)
    assert "pip install pygraphviz" in shell.scene["pictures"][0]["problem"]
    assert shell.scene["content"]["rows"][0]["gradient"]["text"] == "6"
    assert "<td>6</td>" in shell.bundle["text/html"] and "digraph" in rec.to_dot()
    with pytest.raises(RuntimeError, match="pip install pygraphviz"):
        rec.save(tmp_path / "a.svg")


def test_a_system_dot_is_the_second_choice(shell, no_pygraphviz, tmp_path):
    dot = tmp_path / "dot"
    dot.write_text(
        f"#!{sys.executable} -I\nimport sys, pygraphviz\n"
        "graph = pygraphviz.AGraph(string=sys.stdin.read())\n"
        "sys.stdout.buffer.write(graph.draw(format=sys.argv[1][2:], prog='dot'))\n"
    )
    dot.chmod(0o755)
    shell.tape(CELL)
    assert shell.titles == ["x", "y = x * x"]


def test_a_layout_that_takes_too_long_is_stopped(shell, child, stuck, monkeypatch):
    monkeypatch.setattr(layout, "SECONDS", 0.2)
    assert shell.tape(CELL).gradients["x"].numpy() == 6
    assert "did not finish" in shell.scene["pictures"][0]["problem"]
    assert child._process is None


def test_a_killed_child_is_replaced(child):
    first = layout.draw(DOT, "svg")
    child._process.kill()
    assert layout.draw(DOT, "svg") == first


def test_an_interrupt_during_layout_leaves_no_child(child, stuck):
    threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        layout.draw(DOT, "svg")
    assert child._process is None
