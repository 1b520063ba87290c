"""bubblewrap: files are read-only, but for a few folders whose changes are thrown away."""

import functools
import os
import re
import shutil
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from tapelab.sandbox.call_filter import call_filter
from tapelab.sandbox.copies import copy_what_fits, entries_of
from tapelab.sandbox.launch import Launch, NoSandbox
from tapelab.sandbox.view import View

_ISOLATED = ["--unshare-all", "--die-with-parent", "--cap-drop", "ALL"]
_READ_ONLY = ["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"]
_WRITABLE = ("/tmp", "/dev/shm")
_GIVEN, _WORK, _HOME = "/given", "/tmp/tapelab-work", "/tmp/tapelab-home"
_MOST_MOUNTS = 150  # in one folder, since each takes longer than the one before
_APPARMOR = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")


def launch(folder: Path, scratch: Path, stack: ExitStack) -> Launch:
    mounts = _Mounts(_program(), scratch)
    others = {Path(x).resolve() for x in (os.path.expanduser("~"), "/tmp", tempfile.gettempdir())}
    for one in sorted({folder, *others} - {Path("/")}):  # a folder comes before those inside it
        if one.is_dir():
            mounts.discard_writes(one, may_copy=one == folder)
    if Path(tempfile.gettempdir()).resolve() in mounts.read_only:
        mounts.options += ["--tmpfs", str(scratch), "--setenv", "TMPDIR", str(scratch)]
        mounts.temporary.append(scratch)
    options = [*_READ_ONLY, *mounts.options, "--chdir", str(folder)]
    return _launch(options, [*mounts.temporary, Path("/dev")], scratch, stack)


def launch_with_view(
    folder: Path, view: View, disk: int, scratch: Path, stack: ExitStack
) -> Launch:
    """An empty system, with the view's files in it and a copy of the folder in its /tmp."""
    size = ["--size", str(disk)] if _can_size_a_folder(_program()) else []
    options = ["--dev", "/dev", "--proc", "/proc", "--ro-bind", str(folder), _GIVEN]
    options += [word for place in _WRITABLE for word in (*size, "--tmpfs", place)]
    options += ["--dir", _WORK, "--dir", _HOME, "--chdir", _WORK]
    empty = ["/dev", "/"]
    (scratch / "empty").touch()
    for path, is_readable in view.rules():
        if is_readable or not path.is_dir():
            options += ["--ro-bind", str(path if is_readable else scratch / "empty"), str(path)]
        else:
            options += ["--tmpfs", str(path)]
            empty.append(str(path))
    options += [word for place in empty for word in ("--remount-ro", place)]
    started = _launch(options, [*map(Path, _WRITABLE)], scratch, stack)
    copying = ["/bin/sh", "-c", f'cp -RP {_GIVEN}/. . && chmod -R u+w . && exec "$@"', "sh"]
    return replace(started, prefix=[*started.prefix, *copying], environment={"HOME": _HOME})


def _launch(options: list[str], mounts: list[Path], scratch: Path, stack: ExitStack) -> Launch:
    (scratch / "filter").write_bytes(call_filter())
    rules = stack.enter_context((scratch / "filter").open("rb")).fileno()
    prefix = [_program(), *_ISOLATED, *options, "--seccomp", str(rules), "--"]
    return Launch(prefix, scratch, descriptors=[rules], mounts=mounts, has_own_users=True)


@functools.cache
def _can_size_a_folder(program: str) -> bool:
    """From bubblewrap 0.7 on."""
    return b"--size" in subprocess.run([program, "--help"], capture_output=True, check=False).stdout


def explain(errors: str) -> str:
    """Why it is installed and yet does not start."""
    said = f"bubblewrap cannot start a sandbox here ({errors.splitlines()[-1] if errors else '?'})."
    if _APPARMOR.exists() and _APPARMOR.read_text(encoding="ascii").strip() == "1":
        return f"{said} Ubuntu wants an AppArmor profile for it, which docs/fixes.md gives."
    return f"{said} It needs user namespaces, which most containers forbid."


def _program() -> str:
    """That of a conda environment comes first, even if the environment is not active."""
    found = shutil.which("bwrap", path=Path(sys.prefix, "bin")) or shutil.which("bwrap")
    if found is None:
        raise NoSandbox(
            "The sandbox program bubblewrap is not installed. Get it with `sudo apt install "
            "bubblewrap` or `conda install -c conda-forge bubblewrap`."
        )
    return found


class _Mounts:
    def __init__(self, program: str, scratch: Path) -> None:
        self.options: list[str] = []
        self.read_only: list[Path] = []  # those whose writes could not be discarded
        self.temporary: list[Path] = []  # those whose writes are kept in memory
        self._program, self._scratch = program, scratch

    def discard_writes(self, folder: Path, may_copy: bool) -> None:
        """Also inside another overlay, which cannot write below a folder of someone else's."""
        if _takes_an_overlay(self._program, folder):
            self.options += _overlay(folder)
            self.temporary.append(folder)
        else:
            self._rebuild(folder, may_copy)

    def _rebuild(self, folder: Path, may_copy: bool) -> None:
        """A new folder in its place, with copies of its entries or else read-only views of them."""
        new, entries = Path(tempfile.mkdtemp(dir=self._scratch)), entries_of(folder)
        entries = [entry for entry in entries if entry != self._scratch]
        left = copy_what_fits(entries, new) if may_copy else entries
        if len(left) > _MOST_MOUNTS:
            self.read_only.append(folder)
            return
        self.options += ["--bind", str(new), str(folder)]
        for entry in left:
            if entry.is_symlink():
                (new / entry.name).symlink_to(entry.readlink())
            else:
                self.options += ["--ro-bind-try", str(entry), str(entry)]


def _overlay(folder: Path) -> list[str]:
    return ["--overlay-src", str(folder), "--tmp-overlay", str(folder)]


@functools.cache
def _takes_an_overlay(program: str, folder: Path) -> bool:
    """It takes bubblewrap 0.11, Linux 5.11, and a file system that allows it."""
    if any(folder in mount.parents for mount in _mount_points()):
        return False  # an overlay would hide what is mounted inside
    command = [program, *_ISOLATED, *_READ_ONLY, *_overlay(folder), "/bin/sh", "-c", ""]
    return subprocess.run(command, capture_output=True, check=False).returncode == 0


def _mount_points() -> list[Path]:
    escaped = [line.split()[1] for line in Path("/proc/self/mounts").read_bytes().splitlines()]
    plain = (re.sub(rb"\\([0-7]{3})", lambda m: bytes([int(m[1], 8)]), x) for x in escaped)
    return [Path(os.fsdecode(path)) for path in plain]
