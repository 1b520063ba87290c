"""The shape of the source: what a reader is promised about it."""

import ast
from collections import Counter
from pathlib import Path

import grimp

from tapelab import tf

SOURCE = Path(__file__).parent.parent / "pyext" / "tapelab"


def test_the_only_circle_of_imports_is_between_tensor_and_its_operators():
    graph = grimp.build_graph("tapelab", cache_dir=None)
    # A package's __init__ is imported along with anything inside it.
    modules = [name for name in graph.modules if not graph.find_children(name)]
    upstream = {name: graph.find_upstream_modules(name) for name in modules}
    in_a_circle = {a for a in modules for b in upstream[a] if a in upstream.get(b, ())}
    outside = {name for name in in_a_circle if not name.startswith("tapelab.engine.operators.")}
    assert outside == {f"tapelab.engine.{name}" for name in ("tensor", "op", "apply")}


def test_the_engines_reading_list_is_about_300_lines():
    files = [SOURCE / "engine" / f"{name}.py" for name in ("op", "apply", "tape", "backward")]
    assert sum(len(file.read_text(encoding="utf-8").splitlines()) for file in files) <= 300


def test_no_two_classes_share_a_name():
    trees = [ast.parse(file.read_text(encoding="utf-8")) for file in SOURCE.rglob("*.py")]
    names = Counter(n.name for tree in trees for n in tree.body if isinstance(n, ast.ClassDef))
    twice = {name for name, count in names.items() if count > 1 and not name.startswith("_")}
    # Keras has a Reduction of its own, and gives a loss and a metric the same name.
    losses, metrics = (set(dir(module)) for module in (tf.keras.losses, tf.keras.metrics))
    assert twice - (losses & metrics) == {"Reduction"}
