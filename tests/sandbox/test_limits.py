"""Each command here would end by itself, well short of harming the machine."""

import sys
from textwrap import dedent

import pytest

from support.sandbox import needs_a_sandbox
from tapelab.sandbox import linux
from tapelab.sandbox.confined import run_confined
from tapelab.sandbox.limits import Limits
from tapelab.sandbox.view import Installation, View

pytestmark = needs_a_sandbox

MB = 2**20
LIMITS = Limits(seconds=60, memory=200 * MB, disk=20 * MB, processes=12, threads=20)
GREEDY = {
    "forks": ("processes", "for _ in range(20): os.fork() or time.sleep(60)"),
    "threads": (
        "processes",
        """
        threading.stack_size(2**16 * 4)
        for _ in range(30): threading.Thread(target=time.sleep, args=[60]).start()""",
    ),
    "memory in parts": ("memory", "os.fork(); os.fork(); held = b'x' * 80 * 2**20"),
    "files": ("disk", "for i in range(30): open(f'{i}', 'wb').write(bytes(2**20))"),
    "empty files": ("disk", "for i in range(6000): open(f'{i}', 'wb')"),
    "output": ("disk", "for i in range(15): os.write(1, bytes(2**20)); os.write(2, bytes(2**20))"),
}


@pytest.fixture(params=["all", "copies", "a view", "no sandbox"])
def view(request, monkeypatch):
    if request.param == "copies":
        monkeypatch.setattr(linux, "_takes_an_overlay", lambda program, folder: False)
        return "all"
    return View(Installation.here().files) if request.param == "a view" else request.param


@pytest.mark.parametrize("name", GREEDY)
def test_totals_are_limited(name, view, tmp_path):
    resource, code = GREEDY[name]
    program = f"import os, threading, time\ntry: exec({dedent(code)!r})\nfinally: time.sleep(60)"
    command = [sys.executable, "-S", "-c", program]
    assert run_confined(command, tmp_path, view=view, limits=LIMITS).stopped_by == resource


def test_pages_that_processes_share_count_once(tmp_path):
    code = "import os, time; held = b'x' * 80 * 2**20; os.fork(); os.fork(); time.sleep(0.5)"
    finished = run_confined([sys.executable, "-S", "-c", code], tmp_path, limits=LIMITS)
    assert (finished.status, finished.stopped_by) == (0, None) or sys.platform != "linux"


@pytest.mark.skipif(sys.platform != "linux", reason="about seccomp")
def test_a_file_that_no_folder_holds_is_refused(tmp_path):
    finished = run_confined([sys.executable, "-c", "import os; os.memfd_create('x')"], tmp_path)
    assert "PermissionError" in finished.errors


def test_a_view_shows_only_its_files_under_any_of_their_names(tmp_path):
    shown = {"work/own", "packages/code", "packages/private/venv/code", "link/code"}
    unseen = {"other", "packages/private/key", "link/private/key", "packages/key", "link/key"}
    (tmp_path / "packages").mkdir()
    (tmp_path / "link").symlink_to("packages")
    for name in shown | unseen:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("text")
    readable = [*Installation.here().files, tmp_path / "link", tmp_path / "packages/private/venv"]
    view = View(readable, [tmp_path / "packages/private", tmp_path / "packages/key"])
    code = """
        import sys
        open("own", "a").write(" changed")
        for name in sys.argv[1:]:
            try: print(*[name] * open(name).read().startswith("text"))
            except OSError: pass
    """
    names = {"own" if x == "work/own" else str(tmp_path / x): x for x in shown | unseen}
    command = [sys.executable, "-c", dedent(code), *names]
    finished = run_confined(command, tmp_path / "work", view=view)
    assert {names[x] for x in finished.output.decode().split()} == shown, finished.errors
    assert (tmp_path / "work/own").read_text() == "text"
