"""The student's process. It runs cells and calls answers as the judge asks, and knows no more."""

import contextlib
import inspect
import os
import re
import signal
import sys
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

import tapelab
from tapelab import course
from tapelab.course._checking.answers import file_of, prepared
from tapelab.course._checking.verdict import accept_anything
from tapelab.course._marking.link import engines
from tapelab.course._marking.link.channel import Channel, LinkLost
from tapelab.course._marking.link.errors import TimeUp
from tapelab.course._marking.link.link import Link, Message

_SECONDS_BETWEEN_INTERRUPTS = 0.2
_INSTALLS = re.compile(r"\b(pip3?|conda|mamba|apt|apt-get)\b.*\b(install|update|add)\b")
_TAPE = re.compile(r"^[ \t]*%%tape\b(.*)", re.MULTILINE)
# The options of %%tape that leave no name behind.
_FOR_SHOW = re.compile(r"--(?!save)(check|static|persistent|\w+[ =]\S+)")


class _Shell(InteractiveShell):
    """It shows nothing, so it draws no inspector unless the cell keeps its tape or recording."""

    def showtraceback(self, *arguments: Any, **keywords: Any) -> None:
        pass

    def enable_matplotlib(self, gui: Any = None) -> Any:
        return None, "agg"

    def system(self, cmd: str) -> None:
        if not _INSTALLS.search(cmd):  # with no network, it would only use up the time
            self.system_raw(cmd)  # type: ignore[no-untyped-call]

    def run_typed(self, source: str) -> None:
        if header := _TAPE.search(source):
            if _FOR_SHOW.sub("", header[1]).strip():
                tapelab.load_ipython_extension(self)
            else:
                source = textwrap.dedent(source[: header.start()] + source[header.end() :])
                if not source.lstrip().startswith("%%"):
                    source = f"#{source}" if source.startswith("\n") else source  # for its numbers
        self.run_cell(source, store_history=True).raise_error()  # type: ignore[no-untyped-call]


class NotebookLink(Link):
    def __init__(self, channel: Channel) -> None:
        super().__init__(channel, is_students=True)
        config = Config(HistoryManager={"enabled": False})
        self._shell = _Shell.instance(config=config, ast_node_interactivity="none")
        assert self._shell.extension_manager is not None
        self._shell.extension_manager.loaded.add("tapelab")
        self._answers: Sequence[Any] = ()
        self._explainer: Any = None
        self._arguments: Mapping[str, Any] = {}  # of the last call
        self._commands = {"run": self._run, "answers": self._give_answers, "finding": self._finding}
        signal.signal(signal.SIGALRM, self._interrupt)

    def perform(self, operation: str, *arguments: Any) -> Any:
        if operation == "__call__" and self._explainer is not None:
            with contextlib.suppress(TypeError, ValueError):  # so that a finding can name them
                self._arguments = inspect.signature(arguments[0]).bind(*arguments[1]).arguments
        if operation not in self._commands:
            with engines.functions_run_eagerly(self.holds_stand_ins):
                return super().perform(operation, *arguments)
        seconds, *others = arguments
        signal.setitimer(signal.ITIMER_REAL, seconds, _SECONDS_BETWEEN_INTERRUPTS)
        return self._commands[operation](*others)  # type: ignore[operator]

    def _answer(self, request: Message) -> None:
        if request["ask"] in self._commands:
            signal.setitimer(signal.ITIMER_REAL, 0)
            self.forget()
        super()._answer(request)

    def _interrupt(self, *arguments: object) -> None:
        if not self.is_talking:
            raise TimeUp

    def _run(self, source: str) -> None:
        self._shell.run_typed(source)

    def _give_answers(self, sources: Sequence[str], allows_tape: bool, records: bool) -> Any:
        self._answers = [eval(source, self._shell.user_ns) for source in sources]
        self.file = file_of(self._answers)
        if records:
            from tapelab.course._checking.explaining import Explainer  # slow, and seldom needed

            self._explainer = Explainer(top=None)
        return tuple(prepared(self._answers, allows_tape))

    def _finding(self) -> str:
        explainer, self._explainer = self._explainer, None
        explainer.stop(None)
        return str(explainer.finding(self._answers, self.file, self._arguments))


def main() -> None:
    vars(course)["check"] = accept_anything  # the course's checks are out of sight
    link = NotebookLink(Channel(int(sys.argv.pop())))
    for stream in (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
    try:
        link.serve()
    except LinkLost:
        os._exit(0)  # without waiting for the student's threads
