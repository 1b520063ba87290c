"""The shape of the source: what a reader is promised about it."""

from pathlib import Path

import grimp

SOURCE = Path(__file__).parent.parent / "pyext" / "tapelab"


def test_no_modules_import_each_other_in_a_circle():
    graph = grimp.build_graph("tapelab", cache_dir=None)
    # A package's __init__ is imported along with anything inside it.
    modules = [name for name in graph.modules if not graph.find_children(name)]
    upstream = {name: graph.find_upstream_modules(name) for name in modules}
    assert {a for a in modules for b in upstream[a] if a in upstream.get(b, ())} == set()


def test_the_engines_reading_list_is_about_300_lines():
    files = [SOURCE / "engine" / f"{name}.py" for name in ("op", "apply", "tape", "backward")]
    assert sum(len(file.read_text(encoding="utf-8").splitlines()) for file in files) <= 300
