"""The `tapelab` command. Each subcommand is a file with `add_arguments` and `main`."""

import argparse
import importlib
import io
import sys
from collections.abc import Sequence

from tapelab.common.bad_input import BadInput

_COMMANDS = {
    "lab": "Copy the course to a folder and open it in JupyterLab.",
    "copy": "Copy the course to a folder. Nothing is overwritten.",
    "run": "Run a training script as python would, and report its mistakes.",
    "compare": "Say how two saved recordings differ.",
    "test": "Run notebooks and compare their outputs with the stored ones.",
    "export": "Make HTML handouts, without cells tagged `solution`.",
    "release": "Make the students' copy, with the modules it imports.",
    "grade": "Run a folder of submissions, and write their marks.",
    "site": "Build a website on which notebooks run with nothing installed.",
}


def main(words: Sequence[str] | None = None) -> int:
    name, rest = _command_in(list(sys.argv[1:] if words is None else words))
    # A pipe on Windows cannot take every name. The output of a script is left as it is.
    if name != "run" and isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    command = importlib.import_module(f"tapelab.cli.{name}")  # only one, for a quick start
    parser = argparse.ArgumentParser(prog=f"tapelab {name}", description=_COMMANDS[name])
    command.add_arguments(parser)
    # One that hands some of its words to another program has a `parse` of its own.
    arguments = getattr(command, "parse", argparse.ArgumentParser.parse_args)(parser, rest)
    try:
        return int(command.main(arguments))
    except BadInput as error:
        print(f"tapelab: {error}", file=sys.stderr)
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        print(f"tapelab: {where}{error.strerror}.", file=sys.stderr)
    return 2


def _command_in(words: list[str]) -> tuple[str, list[str]]:
    if words and words[0] in _COMMANDS:
        return words[0], words[1:]
    has_two_names = len(words) > 1 and not any(word.startswith("-") for word in words[:2])
    if has_two_names or {"-h", "--help", "--version"} & set(words):
        _overview().parse_args(words)  # prints the help, the version or the error, and exits
    return "lab", words


def _overview() -> argparse.ArgumentParser:
    from importlib.metadata import version  # slow to import

    parser = argparse.ArgumentParser(
        prog="tapelab",
        description="Check your training scripts, take a course on gradient tapes, or teach one.",
        epilog="With no command, `tapelab [FOLDER]` is `tapelab lab [FOLDER]`.",
    )
    parser.add_argument("--version", action="version", version=f"tapelab {version('tapelab')}")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for name, text in _COMMANDS.items():
        commands.add_parser(name, help=text)
    return parser
