"""sandbox-exec: it can refuse a write but not throw one away, so the command works in a copy."""

import shutil
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from tapelab.sandbox.copies import copy_what_fits, entries_of
from tapelab.sandbox.launch import Launch, NoSandbox, in_a_copy
from tapelab.sandbox.view import View

_PROFILE = """
(version 1)
(deny default)
(allow process-exec process-fork ipc-posix-sem)
(allow signal process-info* (target same-sandbox))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo"))
{reading}
(allow file-read* file-write* (subpath (param "SCRATCH")) (literal "/dev/null"))
"""
_ALL = "(allow file-read* sysctl-read)"
# Other processes' arguments and environment are read through kern.proc and kern.procargs.
_FEW = """(allow sysctl-read)
(deny sysctl-read (sysctl-name-prefix "kern.proc"))
(allow file-read-metadata)
(allow file-read* (literal "/" "/dev/random" "/dev/urandom" "/dev/zero") (subpath "/dev/fd"))"""


def launch(folder: Path, scratch: Path, stack: ExitStack) -> Launch:
    copy, temporary = scratch / "work", scratch / "tmp"
    copy.mkdir()
    temporary.mkdir()
    for entry in copy_what_fits(entries_of(folder), copy):
        (copy / entry.name).symlink_to(entry)
    return Launch(_prefix(_ALL, {"SCRATCH": scratch}), copy, {"TMPDIR": str(temporary)})


def launch_with_view(
    folder: Path, view: View, disk: int, scratch: Path, stack: ExitStack
) -> Launch:
    """Of the rules that match a path, the last one decides."""
    rules, paths = [_FEW], {"SCRATCH": scratch}
    for i, (path, is_readable) in enumerate(view.rules()):
        verb = "allow" if is_readable else "deny"
        rules.append(f'({verb} file-read-data (subpath (param "PATH{i}")))')
        paths[f"PATH{i}"] = path
        if is_readable:  # Python lists the folder that a package is in
            rules.append(f'(allow file-read-data (literal (param "PARENT{i}")))')
            paths[f"PARENT{i}"] = path.parent
    return replace(in_a_copy(folder, scratch), prefix=_prefix("\n".join(rules), paths))


def _prefix(reading: str, paths: Mapping[str, Path]) -> list[str]:
    if (program := shutil.which("sandbox-exec")) is None:
        raise NoSandbox("This macOS has no `sandbox-exec`.")
    parameters = [word for name, path in paths.items() for word in ("-D", f"{name}={path}")]
    return [program, "-p", _PROFILE.format(reading=reading), *parameters]


def explain(errors: str) -> str:
    """Why it is installed and yet does not start."""
    return f"sandbox-exec cannot start a sandbox here: {errors}"
