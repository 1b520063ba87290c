"""scripts/compare_findings.py, in a repository of its own that holds a copy of this tree."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
TITLE = "pitfalls: plain-not-watched"
# It makes the copy's recordings lose their findings.
SILENCER = "\nfrom tapelab import Recording\nRecording.findings = property(lambda self: [])\n"


@pytest.mark.slow
def test_it_prints_what_an_uncommitted_change_alters_and_keeps_the_revisions_results(tmp_path):
    def compare(*words):
        command = [sys.executable, "scripts/compare_findings.py", "--engine", "numpy", *words]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, encoding="utf-8")

    for folder in ("pyext", "scripts", "tests/corpus", "tests/support"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    author = "-c user.name=test -c user.email=test@example.org -c commit.gpgsign=false"
    for words in ("init", "add pyext/*.py pyext/*.txt", f"{author} commit --message first"):
        subprocess.run(["git", *words.split()], cwd=tmp_path, check=True, capture_output=True)

    same = compare("--title", TITLE)
    assert (same.returncode, same.stdout) == (0, "0 of 3 runs differ from HEAD.\n"), same.stderr
    kept = {file: file.stat().st_mtime_ns for file in tmp_path.glob("build/findings/*/*.json")}
    assert len(kept) == 3

    with (tmp_path / "pyext/tapelab/__init__.py").open("a") as file:
        file.write(SILENCER)
    other = compare("--title", TITLE)
    assert other.returncode == 1 and other.stdout.endswith("2 of 3 runs differ from HEAD.\n")
    assert f"== {TITLE} [numpy]\n- not-watched (problem), line 2\n" in other.stdout
    assert "fix: " in other.stdout
    assert "fix: " not in compare("--title", TITLE, "--verdicts").stdout
    assert kept == {file: file.stat().st_mtime_ns for file in kept}

    assert "no-such-revision" in compare("no-such-revision").stderr
    assert "No program" in compare("--title", "no such title").stderr
