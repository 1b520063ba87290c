"""What each system's sandbox answers when it is asked to start a command."""

import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path


class NoSandbox(Exception):
    """Its message says why, and how to get one."""


@dataclass(frozen=True)
class Launch:
    prefix: Sequence[str]  # the words before the command
    folder: Path  # to start in
    environment: Mapping[str, str] = field(default_factory=dict)  # to add
    descriptors: Sequence[int] = ()  # to leave open
    mounts: Sequence[Path] = ()  # where it can write to a file system of its own
    has_own_users: bool = False  # whether it has a user namespace


def in_a_copy(folder: Path, scratch: Path) -> Launch:
    """With no sandbox around it, but with a home and a temporary folder of its own."""
    shutil.copytree(folder, scratch / "work", symlinks=True)
    (home := scratch / "home").mkdir()
    return Launch([], scratch / "work", {"HOME": str(home), "TMPDIR": str(home)})
