"""How much a command may use, and how that is measured.

The system's own limits are for one process or one file, and that on processes does not bind
root. So the totals are also measured from outside, ten times a second.
"""

import contextlib
import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from psutil import Process

Resource = Literal["memory", "processes", "disk"]

_CORES = os.cpu_count() or 1
_BYTES_PER_FILE = 4096  # an empty one takes room too


@dataclass(frozen=True)
class Limits:
    """Each is for all of its processes together."""

    seconds: float = 300
    memory: int = 8 * 2**30  # bytes
    disk: int = 4 * 2**30  # bytes, with what it prints
    processes: int = 64 + 2 * _CORES
    threads: int = 1024 + 32 * _CORES  # TensorFlow starts several for each core


def with_system_limits(limits: Limits, has_own_users: bool) -> list[str]:
    """A shell sets them, since Python cannot safely do so for a child while it has threads."""
    lower = f"ulimit -c 0; ulimit -d {limits.memory // 1024}; ulimit -f {limits.disk // 512}"
    if has_own_users and _counts_threads_by_namespace():
        lower += f"; ulimit -u {2 * limits.threads} || ulimit -p {2 * limits.threads}"  # bash, dash
    # It fails only where the limit is lower already.
    return ["/bin/sh", "-c", f'{{ {lower}; }} 2>/dev/null; exec "$@"', "sh"]


def _counts_threads_by_namespace() -> bool:
    """An older Linux would count all of the user's other programs too."""
    return [*map(int, re.findall(r"\d+", os.uname().release)[:2])] >= [5, 14]


class Meter:
    """It writes to `scratch` and `streams`, and to the `mounts` that exist only in its sandbox."""

    def __init__(
        self, limits: Limits, scratch: Path, streams: Sequence[IO[bytes]], mounts: Sequence[Path]
    ) -> None:
        self._limits, self._scratch, self._streams, self._mounts = limits, scratch, streams, mounts
        self._at_the_start = self._on_disk()

    def exceeded(self, pid: int) -> Resource | None:
        import psutil  # JupyterLite has none, and starts no process

        limits = self._limits
        try:
            family = [top := psutil.Process(pid), *top.children(recursive=True)]
        except psutil.Error:
            return None
        if len(family) > limits.processes or _total(family, "threads") > limits.threads:
            return "processes"
        # The quick measure counts a page once for each process that shares it.
        if _total(family, "resident") > limits.memory and _total(family, "own") > limits.memory:
            return "memory"
        in_mounts = (_in_mount(one.pid, mount) for one in family[1:3] for mount in self._mounts)
        written = self._on_disk() - self._at_the_start + max(in_mounts, default=0)
        return "disk" if written >= limits.disk else None

    def _on_disk(self) -> int:
        total = sum(os.fstat(stream.fileno()).st_size for stream in self._streams)
        for folder, folders, files in os.walk(self._scratch):
            for name in (*folders, *files):
                with contextlib.suppress(OSError):
                    total += _BYTES_PER_FILE + os.lstat(os.path.join(folder, name)).st_size
        return total


def _total(family: Iterable["Process"], what: Literal["threads", "resident", "own"]) -> int:
    import psutil

    def measure(process: "Process") -> int:
        if what == "threads":
            return int(process.num_threads())
        if what == "own":
            with contextlib.suppress(psutil.AccessDenied, AttributeError):  # only Linux has it
                return int(process.memory_full_info().pss)
        return int(process.memory_info().rss)

    total = 0
    for process in family:
        with contextlib.suppress(psutil.Error):
            total += measure(process)
    return total


def _in_mount(pid: int, mount: Path) -> int:
    inside = f"/proc/{pid}/root{mount}"
    try:
        # Until the sandbox is set up, that path leads to the machine's own folder.
        is_its_own = not mount.exists() or os.stat(inside).st_dev != mount.stat().st_dev
        usage = os.statvfs(inside)
    except OSError:
        return 0
    files, blocks = usage.f_files - usage.f_ffree, usage.f_blocks - usage.f_bfree
    return is_its_own * (blocks * usage.f_frsize + files * _BYTES_PER_FILE)
