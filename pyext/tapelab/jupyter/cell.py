"""One run of a %%tape cell, from its first line to its Recording."""

import linecache
from argparse import Namespace
from dataclasses import replace
from threading import get_ident
from typing import Any

from IPython.core.error import UsageError
from IPython.core.interactiveshell import InteractiveShell

from tapelab.backends.registry import analysing
from tapelab.jupyter.default_target import likely_targets
from tapelab.jupyter.notebook_names import look_up, require_free, require_known
from tapelab.jupyter.progress.channel import sender
from tapelab.jupyter.progress.reporter import Reporter
from tapelab.jupyter.rewriting import timed_body, words_of_body
from tapelab.recording.recorder import Options, Recorder
from tapelab.recording.recording import Recording
from tapelab.recording.results import LiveResults
from tapelab.source.comments import may_ignore
from tapelab.source.program import File, Program
from tapelab.trace.faults import Faults
from tapelab.trace.values import Value


class Cell:
    """Making one checks the arguments, before anything has run."""

    def __init__(
        self, shell: InteractiveShell, arguments: Namespace, options: Options, filename: str
    ) -> None:
        self.shell, self.arguments, self.filename = shell, arguments, filename
        self.result_before, self.thread = shell.last_execution_result, get_ident()
        # What IPython is filling in for this cell.
        self.result: Any = shell.displayhook.exec_result
        self._watched = [
            x for path in arguments.watch for x in look_up("--watch", path, shell.user_ns)
        ]
        for option, name in (("%%tape", arguments.name), ("--save", arguments.save)):
            if name is not None:
                require_free(option, name, shell.user_ns)
        mentioned = words_of_body(linecache.getlines(filename))  # it may yet define these
        for option, paths in (("--target", [arguments.target]), ("--wrt", arguments.wrt)):
            for path in filter(None, paths):
                require_known(option, path, [*shell.user_ns, *mentioned])
        ignores = bool(options.ignore) or may_ignore("".join(linecache.getlines(filename)))
        self._reporter = Reporter(sender(shell), filename, shell.user_ns, ignores)
        # A tried fix counts the steps itself, and has nobody to show its curves to.
        options = replace(options, before_step=options.before_step or self._reporter.before_step)
        self._recorder = Recorder(options, bind_tape=self._bind_tape if arguments.name else None)
        self.run = self._recorder.run
        self._reporter.follow(self.run)
        self._bound: object = None

    def start(self) -> None:
        self.run.start(self._watched)
        self._watched = []

    def finish(
        self, typed: str, result: object, error: BaseException | None, faults: Faults
    ) -> LiveResults:
        if self._bound is not None:
            self._bind_tape(self.run.tape)  # the cell has chosen its engine by now
        with self._reporter.examining(), analysing():
            results = self._results(typed, result, error, faults)
        if self.arguments.save:
            try:  # the cell itself may have put its work under that name
                require_free("--save", self.arguments.save, self.shell.user_ns, has_run=True)
                self.shell.user_ns[self.arguments.save] = Recording(results)
            except UsageError as taken:
                self.shell.show_usage_error(taken)
        return results

    def _bind_tape(self, tape: object) -> None:
        """Unless the cell has given the name to something else."""
        names, name = self.shell.user_ns, self.arguments.name
        if self._bound is None or names.get(name) is self._bound:
            names[name] = self._bound = tape

    def _results(
        self, typed: str, result: object, error: BaseException | None, faults: Faults
    ) -> LiveResults:
        program = Program()
        main = self._main_file(program, typed.splitlines(keepends=True))
        target = self._given("--target", [self.arguments.target], error)
        if target is not None and len(target) > 1:
            self.shell.show_usage_error(UsageError("--target takes one tensor; using the first."))
        sources = self._given("--wrt", self.arguments.wrt, error)
        namespace = self.shell.user_ns
        likely = map(
            self.run.value_of, [] if error else likely_targets(main.tree, result, namespace)
        )
        default = next((value for value in likely if value is not None and value.is_float), None)
        return self._recorder.results(
            program,
            main,
            namespace,
            faults,
            target=target[0] if target else None,
            default_target=default,
            sources=sources,
        )

    def _main_file(self, program: Program, typed: list[str]) -> File:
        ran = linecache.getlines(self.filename)
        if (timed := timed_body(typed)) is not None:
            ran = self.shell.transform_cell("".join(timed)).splitlines(keepends=True)
        main = File(program.name_of(self.filename), "", ran, typed)
        program.files |= dict.fromkeys((self.filename, "<timed exec>", "<timed eval>"), main)
        return main

    def _given(
        self, option: str, paths: list[str], error: BaseException | None
    ) -> list[Value] | None:
        try:
            found = [
                x for path in filter(None, paths) for x in look_up(option, path, self.shell.user_ns)
            ]
        except UsageError as wrong:
            if error is None:  # otherwise the cell never got as far as making it
                self.shell.show_usage_error(wrong)
            return None
        return [value for value in map(self.run.value_of, found) if value is not None] or None
