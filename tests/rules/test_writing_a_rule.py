"""A rule is one file, and one that fails is never taken for health."""

import re
import sys
from pathlib import Path

import pytest

import tapelab
from rule_pages import findings_page, rule_pages
from support.shell import told
from tapelab import tf
from tapelab.rules import registry, updates

GUIDE = (Path(__file__).parents[2] / "CONTRIBUTING.md").read_text(encoding="utf-8")
EXAMPLE = re.search(r"```py\n(.*?)```", GUIDE, re.DOTALL)[1]
MODULE = "tapelab.rules.updates.new_rule"


@pytest.fixture
def add_rule(tmp_path, monkeypatch):
    """As if the file lay in rules/updates/."""
    monkeypatch.setattr(registry, "_declared", list(registry.all_rules()))
    monkeypatch.setattr(updates, "__path__", [*updates.__path__, str(tmp_path)])

    def add(source):
        (tmp_path / "new_rule.py").write_text(source, encoding="utf-8")
        registry.all_rules.cache_clear()

    yield add
    sys.modules.pop(MODULE, None)
    registry.all_rules.cache_clear()


def test_the_guides_example_is_found_documented_and_can_be_ignored(shell, add_rule):
    add_rule(EXAMPLE)
    (page,) = [page for page in rule_pages() if page.kind == "repeated-source"]
    assert told(shell.tape(page.faulty)) == [("repeated-source", 5, "problem")]
    assert told(shell.tape(page.sound)) == []
    assert told(shell.tape(page.faulty, "--ignore repeated-source")) == []
    assert "### repeated-source\n\nThe same variable is listed twice" in findings_page()


@pytest.mark.parametrize(
    ("statement", "words"),
    [("1 / 0", "ZeroDivisionError"), ("raise tapelab.trace.values.NotKept", "only a summary")],
)
def test_a_rule_that_fails_is_unseen_and_the_others_still_run(add_rule, statement, words):
    add_rule(EXAMPLE.replace("    counts =", f"    import tapelab\n    {statement}\n    counts ="))
    with tapelab.record() as rec:
        tf.round(tf.Variable(1.4))
    assert [finding.kind for finding in rec.findings] == ["op-without-gradient"]
    (unseen,) = rec.unseen
    assert "`repeated-source`" in unseen.what and words in unseen.reason
    assert unseen.what in str(rec)


def test_each_kind_is_one_file_of_its_name_and_imports_no_other():
    files = {(rule.kind, rule.check.__module__) for rule in registry.all_rules()}
    assert [
        kind for kind, module in files if not module.endswith(f".{kind.replace('-', '_')}")
    ] == []
    for _, module in files:
        source = Path(sys.modules[module].__file__).read_text(encoding="utf-8")
        assert [other for _, other in files if f"{other} import" in source] == []
