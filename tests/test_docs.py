"""The docs' examples run, print what the page says, and its links lead somewhere."""

import re
from operator import attrgetter
from pathlib import Path
from types import ModuleType

import pytest

from rule_pages import findings_page
from tapelab import tf
from tapelab.tf._namespaces import offered_in

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```python\n(.*?)^```\n(?:\n```text\n(.*?)\n```)?", re.DOTALL | re.MULTILINE)


def each(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


def read(page):
    return page.read_text(encoding="utf-8")


@each([page for page in PAGES if BLOCK.search(read(page))])
def test_examples_run_and_show_what_the_page_says(shell, page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for code, output in BLOCK.findall(read(page)):
        assert shell.run(code).success, shell.printed
        assert shell.complained == ""
        if output:
            assert (
                shell.shown[-1]["text/plain"] if shell.shown else shell.printed.strip()
            ) == output


@each(PAGES)
def test_links_lead_to_files_and_headings(page):
    for path, _, anchor in (
        link.partition("#") for link in re.findall(r"\]\((\S+?)\)", read(page))
    ):
        if not path.startswith("http"):
            target = page.parent / path if path else page
            assert target.exists(), path
            if anchor:
                headings = re.findall(r"^#+ (.*)", read(target), re.MULTILINE)
                assert anchor in [
                    re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings
                ]


def test_the_findings_page_is_what_the_rules_say():
    assert read(ROOT / "docs/findings.md") == findings_page(), "Run `make findings-page`."


def test_the_compatibility_page_lists_what_is_offered():
    rows = re.findall(
        r"^\| `(tf[\w.]*)` \| (.*) \|$", read(ROOT / "docs/tensorflow.md"), re.MULTILINE
    )
    listed = {f"{home}.{name}" for home, row in rows for name in re.findall(r"`(\w+)`", row)}
    offered = {f"{home}.{name}" for home, name in offered_in(tf) if "compat" not in home}
    things = {name for name in offered if not isinstance(attrgetter(name[3:])(tf), ModuleType)}
    assert {name for name in listed if "compat" not in name} == things
