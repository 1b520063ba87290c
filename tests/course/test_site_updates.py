"""Building a site into the folder of an earlier one."""

import json
import tempfile
from pathlib import Path

import pytest
from nbformat.v4 import new_code_cell, new_notebook, writes

from tapelab.course._files import write_new
from tapelab.course._site.notebooks import for_lite
from tapelab.course._site.updating import update

pytestmark = pytest.mark.usefixtures("folder")

SITE = Path("site")
AS_JUPYTER_SAVES = writes(new_notebook(cells=[new_code_cell("import old_checks")])).encode()
NOTEBOOK = for_lite(Path("w.ipynb"), AS_JUPYTER_SAVES)
TEACHERS = {"CNAME": b"x", "files/mine.ipynb": AS_JUPYTER_SAVES, "files/a/data.csv": b"1"}


def put(folder, files):
    write_new({folder / place: content for place, content in files.items()})


def build(files):
    with tempfile.TemporaryDirectory() as name:
        put(Path(name), files)
        update(SITE, Path(name))


def published():
    return {file.relative_to(SITE).as_posix() for file in SITE.rglob("[!.]*") if file.is_file()}


def test_what_is_withdrawn_goes_and_the_teachers_files_stay():
    build({f"files/{place}.ipynb": NOTEBOOK for place in ("1", "a/2", "b/c/3")})
    put(SITE, TEACHERS)
    build({"files/1.ipynb": b"newer"})
    assert published() == {"files/1.ipynb", *TEACHERS}
    assert not (SITE / "files/b").exists() and (SITE / "files/1.ipynb").read_bytes() == b"newer"


def test_a_file_that_was_edited_in_the_site_is_kept_and_named(capsys):
    build({"files/1.ipynb": NOTEBOOK})
    (SITE / "files/1.ipynb").write_text("my work")
    build({"index.html": b""})
    assert (SITE / "files/1.ipynb").read_text() == "my work"
    assert "1.ipynb was edited" in capsys.readouterr().out


def test_a_site_of_the_last_release_which_kept_no_list():
    listing = json.dumps({"content": [{"path": "a/listed.py"}]}).encode()
    ours = {
        ".tapelab-site": b"",
        "api/contents/a/all.json": listing,
        "files/a/listed.py": b"",
        "files/withdrawn long ago.ipynb": NOTEBOOK,
        "files/old_checks.py": b"",
        "static/pyodide/tapelab-0.1.0-0abc-py3-none-any.whl": b"",
    }
    put(SITE, ours | TEACHERS)
    build({"files/1.ipynb": NOTEBOOK})
    assert published() == {"files/1.ipynb", *TEACHERS}


def test_nothing_outside_the_site_is_removed():
    build({"files/1.ipynb": NOTEBOOK})
    (SITE / "files").rename("elsewhere")
    (SITE / "files").symlink_to(Path("elsewhere").resolve())
    build({"index.html": b""})
    assert Path("elsewhere/1.ipynb").exists()
