"""All that these commands reach for is a file or a server that the test has set up."""

import os
import select
import socket
import subprocess
import sys
import tempfile
import threading
from pathlib import Path
from textwrap import dedent

import pytest

from support.sandbox import needs_a_sandbox
from tapelab.sandbox import copies, linux
from tapelab.sandbox.confined import run_confined, why_no_sandbox
from tapelab.sandbox.limits import Limits

pytestmark = needs_a_sandbox
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="about bubblewrap")


@pytest.fixture(params=["overlays", "copies"])
def folder(request, tmp_path, monkeypatch):
    """A working folder. With "copies", bubblewrap is as old as Ubuntu's."""
    if request.param == "copies":
        monkeypatch.setattr(linux, "_takes_an_overlay", lambda program, folder: False)
    (tmp_path / "home").mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    (tmp_path / "my work" / "logs").mkdir(parents=True)
    (tmp_path / "my work" / "data.txt").write_text("1 2 3")
    (tmp_path / "my work" / "logs" / "old.txt").write_text("old")
    return tmp_path / "my work"


def python(code, folder, **options):
    return run_confined([sys.executable, "-S", "-c", dedent(code)], folder, **options)


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_it_sees_the_files_and_its_changes_succeed_and_are_thrown_away(folder):
    before = contents(folder.parent)
    code = """
        import pathlib, shutil, sys
        data = pathlib.Path("data.txt")
        print(data.read_text(), sys.stdin.read())
        data.write_text("changed")
        shutil.rmtree("logs")
        pathlib.Path("model.ckpt").write_text("weights")
        print(data.read_text(), *sorted(pathlib.Path().iterdir()))
    """
    for _ in range(2):  # the second run sees nothing of the first
        finished = python(code, folder, given=b"given")
        assert finished.output == b"1 2 3 given\nchanged data.txt model.ckpt\n", finished.errors
    assert contents(folder.parent) == before


@on_linux
def test_it_may_write_at_home_and_in_tmp(folder):
    code = """
        import pathlib, tempfile
        (pathlib.Path.home() / ".settings").write_text("x")
        print(tempfile.mkdtemp())
    """
    finished = python(code, folder)
    assert finished.status == 0, finished.errors
    assert not os.path.exists(finished.output.strip())
    assert not [*Path.home().iterdir()]


def test_a_link_out_of_the_folder_is_read_and_not_written_through(folder):
    (outside := folder.parent / "outside.txt").write_text("mine")
    (folder / "link").symlink_to(outside)
    finished = python("print(open('link').read()); open('link', 'w').write('x')", folder)
    assert (finished.output, outside.read_text()) == (b"mine\n", "mine")


def test_what_is_too_large_to_copy_can_still_be_read(folder, monkeypatch):
    monkeypatch.setattr(copies, "_MOST_BYTES", 100_000)
    (folder / "large.bin").write_bytes(bytes(200_000))
    code = "print(len(open('large.bin').read())); open('logs/new.txt', 'w')"
    finished = python(code, folder)
    assert (finished.status, finished.output) == (0, b"200000\n")


@pytest.mark.parametrize("family", ["AF_INET", "AF_UNIX"])
def test_it_cannot_reach_a_server_of_the_users(folder, family):
    with tempfile.TemporaryDirectory() as short, socket.socket(getattr(socket, family)) as server:
        server.bind(("127.0.0.1", 0) if family == "AF_INET" else f"{short}/socket")
        server.listen()
        code = f"import socket; socket.socket(socket.{family}).connect({server.getsockname()!r})"
        assert "Error" in python(code, folder).errors
        assert not select.select([server], [], [], 0)[0]
        subprocess.run([sys.executable, "-S", "-c", code], check=True)  # as it can from outside
        assert select.select([server], [], [], 5)[0]


def test_workers_and_asyncio_work(folder):
    code = """
        import asyncio, multiprocessing
        asyncio.run(asyncio.sleep(0))
        print(multiprocessing.get_context("fork").Pool(1).map(abs, [-1]))
    """
    assert python(code, folder).output == b"[1]\n"


@on_linux
def test_memory_is_limited(tmp_path):
    finished = python("bytearray(200 * 2**20)", tmp_path, limits=Limits(memory=100 * 2**20))
    assert "MemoryError" in finished.errors


def test_time_is_limited(tmp_path):
    finished = python("import time; time.sleep(600)", tmp_path, limits=Limits(seconds=0.2))
    assert finished.stopped_by == "time"


@on_linux
def test_cancelling_ends_even_a_process_that_has_left_its_session(tmp_path):
    mark, cancel = f"mark-of-{tmp_path}", threading.Event()
    code = f"""
        import os, sys, time
        if not os.fork():
            os.setsid()
            os.execvp("sleep", ["left-" + {mark!r}, "600"])
        time.sleep(600)
    """

    def wait_until(is_running):
        for _ in range(600):
            if is_running == any(x.startswith(f"left-{mark}".encode()) for x in command_lines()):
                return True
            threading.Event().wait(0.05)
        return False

    began = []
    watcher = threading.Thread(target=lambda: (began.append(wait_until(True)), cancel.set()))
    watcher.start()
    assert python(code, tmp_path, cancel=cancel).stopped_by == "cancelled"
    assert began == [True] and wait_until(False)


def command_lines():
    for file in Path("/proc").glob("[0-9]*/cmdline"):
        try:
            yield file.read_bytes()
        except OSError:
            continue


@on_linux
def test_where_there_is_none_the_reason_says_what_to_do(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(sys, "prefix", str(tmp_path))
    assert "apt install bubblewrap" in why_no_sandbox.__wrapped__()
    (tmp_path / "bwrap").write_text("#!/bin/sh\necho 'bwrap: No permissions' >&2; exit 1")
    (tmp_path / "bwrap").chmod(0o755)
    assert "cannot start a sandbox here (bwrap: No permissions)" in why_no_sandbox.__wrapped__()
    monkeypatch.setattr(sys, "platform", "win32")
    assert "WSL" in why_no_sandbox.__wrapped__()
