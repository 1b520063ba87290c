"""One run of a %%tape cell, from its first line to its Recording."""

import ast
import linecache
from argparse import Namespace
from functools import partial
from threading import get_ident
from typing import Any

from IPython.core.error import UsageError
from IPython.core.interactiveshell import InteractiveShell

from tapelab.backends.backend import CellOptions
from tapelab.backends.registry import analysing, backends
from tapelab.backends.run import Run
from tapelab.jupyter.arguments import look_up, require_free, require_known
from tapelab.jupyter.front_ends import cell_label
from tapelab.jupyter.rewriting import START, timed_body, words_of_body
from tapelab.recording import Recording
from tapelab.source.program import File, Program
from tapelab.trace.faults import Faults
from tapelab.trace.values import Value


class Cell:
    """Making one checks the arguments, before anything has run."""

    def __init__(self, shell: InteractiveShell, arguments: Namespace, filename: str) -> None:
        self.shell, self.arguments, self.filename = shell, arguments, filename
        self.result_before, self.thread = shell.last_execution_result, get_ident()
        self._watched = [
            x for path in arguments.watch or [] for x in look_up("--watch", path, shell.user_ns)
        ]
        for option, name in (("%%tape", arguments.name), ("--save", arguments.save)):
            if name is not None:
                require_free(option, name, shell.user_ns)
        mentioned = words_of_body(linecache.getlines(filename))  # it may yet define these
        for option, paths in (("--target", [arguments.target]), ("--wrt", arguments.wrt or [])):
            for path in filter(None, paths):
                require_known(option, path, [*shell.user_ns, *mentioned])
        options = CellOptions(arguments.persistent, named=arguments.name is not None)
        self.run = Run(options, self._bind_tape if options.named else None)
        self._bound: object = None

    def start(self) -> None:
        self.run.start(self._watched)
        self._watched = []

    def finish(
        self, typed: str, result: object, error: BaseException | None, faults: Faults
    ) -> Recording:
        if self._bound is not None:
            self._bind_tape(self.run.tape)  # the cell has chosen its engine by now
        with analysing():
            recording = self._recording(typed, result, error, faults)
        if self.arguments.save:
            try:  # the cell itself may have put its work under that name
                require_free("--save", self.arguments.save, self.shell.user_ns, has_run=True)
                self.shell.user_ns[self.arguments.save] = recording
            except UsageError as taken:
                self.shell.show_usage_error(taken)
        return recording

    def _bind_tape(self, tape: object) -> None:
        """Unless the cell has given the name to something else."""
        names, name = self.shell.user_ns, self.arguments.name
        if self._bound is None or names.get(name) is self._bound:
            names[name] = self._bound = tape

    def _recording(
        self, typed: str, result: object, error: BaseException | None, faults: Faults
    ) -> Recording:
        program = Program(partial(cell_label, self.shell))
        main = self._main_file(program, typed.splitlines(keepends=True))
        target = self._given("--target", [self.arguments.target], error)
        if target is not None and len(target) > 1:
            self.shell.show_usage_error(UsageError("--target takes one tensor; using the first."))
        sources = self._given("--wrt", self.arguments.wrt or [], error)
        default = None if error else self._default_target(main, result)
        chosen = target[0] if target else None
        captured = self.run.finish(
            program,
            main,
            self.shell.user_ns,
            faults,
            target=chosen or default,
            sources=sources,
            whole=self.arguments.check,
        )
        recording = Recording()
        recording._tab = self.arguments.view
        options = {"check": self.arguments.check, "ignore": self.arguments.ignore}
        recording._analyse(captured, faults, target=chosen, sources=sources, **options)
        return recording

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

    def _default_target(self, main: File, result: object) -> Value | None:
        """The last expression, else the last assignment, if that is a float tensor."""
        statements = main.tree.body
        assignments = [
            s for s in statements if isinstance(s, (ast.Assign, ast.AugAssign, ast.AnnAssign))
        ]
        candidates = [result]
        if statements and isinstance(statements[-1], ast.Expr):  # a `;` hides its result
            candidates.append(self._value_of(statements[-1].value))
        # An assignment before a loop that goes on computing is not what the cell is about.
        if assignments and not any(
            _assigns(s) for s in statements[statements.index(assignments[-1]) + 1 :]
        ):
            last = assignments[-1]
            candidates.append(
                self._value_of(last.targets[0] if isinstance(last, ast.Assign) else last.target)
            )
        values = [self.run.value_of(c) for c in candidates if _is_tensor(c)]
        return next((value for value in values if value is not None and value.is_float), None)

    def _value_of(self, node: ast.expr) -> Any:
        return self.shell.user_ns.get(node.id) if isinstance(node, ast.Name) else None


def _is_tensor(thing: object) -> bool:
    backend = backends.of_operand(thing)
    return backend is not None and backend.variable_info(thing) is None


def _assigns(statement: ast.stmt) -> bool:
    if isinstance(statement, (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)):
        return False
    return any(isinstance(node, (ast.Assign, ast.AugAssign)) for node in ast.walk(statement))


def show_header_in_tracebacks(filename: str, arguments: str) -> None:
    """Tracebacks quote the code that ran, so put the %%tape line back, as a comment."""
    lines = linecache.getlines(filename)
    for i, line in enumerate(lines):
        if line.startswith(START):
            lines[i] = f"# %%tape {arguments}".rstrip() + "\n"
