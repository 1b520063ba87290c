"""`tapelab lab`"""

import argparse
import os
import signal
import subprocess
import sys
from itertools import takewhile

from tapelab.cli import copy
from tapelab.common.bad_input import BadInput
from tapelab.course import _autosave, _copying


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Options after the folder, such as --no-browser, go to JupyterLab."
    copy.add_arguments(parser)


def parse(parser: argparse.ArgumentParser, words: list[str]) -> argparse.Namespace:
    if {"-h", "--help"} & set(words):
        return parser.parse_args(words)
    # The folder comes before JupyterLab's options, so `--port 9000` names no folder.
    ours = list(takewhile(lambda word: not word.startswith("-"), words))
    language = argparse.ArgumentParser(prog="tapelab", add_help=False, allow_abbrev=False)
    copy.add_language(language)
    chosen, rest = language.parse_known_args(words[len(ours) :])
    ours.append(f"--language={chosen.language}")
    return parser.parse_args(ours, argparse.Namespace(for_jupyter=rest))


def main(arguments: argparse.Namespace) -> int:
    if arguments.folder.suffix == ".py":
        raise BadInput(f"To check a script, write `tapelab run {arguments.folder}`.")
    copy.main(arguments)
    lesson = _copying.current_lesson(arguments.folder)
    # -P, or a student's own random.py in the folder would be imported by the server.
    command = [sys.executable, "-P", "-m", "jupyterlab", f"--LabApp.default_url=/lab/tree/{lesson}"]
    # Jupyter refuses root, which is what a container is. It keeps to loopback and its token.
    if hasattr(os, "geteuid") and os.geteuid() == 0 and "--allow-root" not in arguments.for_jupyter:
        command.append("--allow-root")
    command += arguments.for_jupyter
    with subprocess.Popen(
        command, cwd=arguments.folder, env=_autosave.server_environment()
    ) as server:
        # Ctrl-C reaches JupyterLab by itself, which asks before it stops.
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        signal.signal(signal.SIGTERM, lambda number, frame: server.terminate())
    return server.returncode
