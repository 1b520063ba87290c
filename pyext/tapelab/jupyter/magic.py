"""%%tape: start a recording with the cell, and show the inspector when the cell ends."""

import ast
import linecache
import sys
import traceback
from html import escape
from pathlib import Path
from threading import get_ident
from types import FrameType
from typing import Any

from IPython.core.error import UsageError
from IPython.core.interactiveshell import InteractiveShell
from IPython.core.magic import Magics, cell_magic, line_magic, magics_class
from IPython.display import display

from tapelab.backends.registry import uncollected
from tapelab.common.frames import TOP_LEVEL
from tapelab.jupyter.arguments import parse, with_arguments
from tapelab.jupyter.cell import Cell
from tapelab.jupyter.fixes.history import History
from tapelab.jupyter.fixes.tries import NotebookFixes
from tapelab.jupyter.front_ends import cell_id
from tapelab.jupyter.outputs import Outputs
from tapelab.jupyter.rewriting import show_header_in_tracebacks
from tapelab.jupyter.sidebar.service import Sidebar
from tapelab.recording.results import LiveResults
from tapelab.trace.faults import Fault, Faults


@magics_class
class TapeMagics(Magics):
    shell: InteractiveShell

    def __init__(self, shell: InteractiveShell, history: History, sidebar: Sidebar) -> None:
        super().__init__(shell)
        self.outputs = Outputs(shell)
        self._history, self._sidebar = history, sidebar
        self._cell: Cell | None = None

    @cell_magic
    @with_arguments
    def tape(self, line: str, cell: str) -> Any:
        """Run the cell on a gradient tape, and show what was recorded.

        A cell that opens or asks no tape runs on the cell's own, and the inspector
        shows the gradients of its target. A cell that uses tf.GradientTape() shows
        those tapes and each gradient call.
        """
        # Only run_cell_magic comes here; a typed cell is rewritten before IPython sees the magic.
        typed = f"%%tape {line}\n{cell}"
        code = self.shell.transform_cell(typed)
        filename = self.shell.compile.cache(code, self.shell.execution_count, typed)
        tree = ast.parse(code, filename)
        last = tree.body.pop() if isinstance(tree.body[-1], ast.Expr) and tree.body[1:] else None
        namespaces = self.shell.user_global_ns, self.shell.user_ns
        result = error = None
        try:
            exec(compile(tree, filename, "exec"), *namespaces)
            if isinstance(last, ast.Expr):
                result = eval(compile(ast.Expression(last.value), filename, "eval"), *namespaces)
        except BaseException as raised:
            error = raised
            raise
        finally:
            if self._cell is not None and self._cell.filename == filename:
                self._finish(typed, None, result, error)
        return result

    @line_magic("%tape")  # type: ignore[arg-type]
    def misplaced(self, line: str) -> None:
        """IPython takes a `%%tape` that stands below other code for a line magic of this name."""
        raise UsageError(
            "%%tape must come first in its cell. Move it to the top, or move the code above it "
            "to a cell of its own, as you must with `%load_ext tapelab`."
        )

    def start(self, line: str) -> None:
        """The first line of a rewritten cell calls this."""
        frame = sys._getframe(1)
        show_header_in_tracebacks(frame.f_code.co_filename, line)
        if self._cell is not None and _is_running(self._cell.filename, frame.f_back):
            raise UsageError("%%tape cannot run inside another %%tape cell.")
        self._abandon()  # one that an interrupt kept from finishing
        body = "".join(linecache.getlines(frame.f_code.co_filename))
        arguments, options = parse(vars(TapeMagics.tape)["parser"], line, body)
        if options.practice:
            self._sidebar.on_practice()
        self._cell = Cell(self.shell, arguments, options, frame.f_code.co_filename)
        self._cell.start()

    def before_cell(self, info: object = None) -> None:
        """If an interrupt kept the last cell from finishing, it must not take this one's output."""
        if self._cell is not None and _has_ended(self._cell):
            self._abandon()

    def after_cell(self) -> None:
        """IPython calls this after a widget's message too, and after a cell within a cell."""
        cell, ran = self._cell, self.shell.last_execution_result
        if cell is None or ran is None or ran is cell.result_before:
            return
        if ran is not cell.result:
            self.before_cell()
        elif _has_ended(cell):
            self._finish(
                ran.info.raw_cell or "",
                cell_id(self.shell) or ran.info.cell_id,
                ran.result,
                ran.error_in_exec,
            )

    def close(self) -> None:
        self.outputs.clear()
        self._abandon()

    def _abandon(self) -> None:
        if self._cell is not None:
            with Faults(_report).contained("the inspector"):
                self._cell.run.stop(KeyboardInterrupt())
            self._cell = None

    def _finish(
        self, typed: str, key: str | None, result: object, error: BaseException | None
    ) -> None:
        cell = self._cell
        assert cell is not None
        faults = Faults(_report)
        try:
            with faults.contained("the inspector"):
                cell.run.stop(error)
                self._cell = None
                sys.stdout.flush()  # so that the kernel's waiting messages go before the drawing
                with uncollected():
                    results = cell.finish(typed, result, error, faults)
                    fixes = self._fixes(results, cell, faults)
                    self.outputs.show(results, key or typed, not cell.arguments.static, fixes)
                with faults.contained("the sidebar"):
                    self._sidebar.on_results(results)
        except KeyboardInterrupt:
            self._abandon()
            print(
                "tapelab: interrupted while drawing. The cell's results are intact.",
                file=sys.stderr,
            )

    def _fixes(self, results: LiveResults, cell: Cell, faults: Faults) -> NotebookFixes | None:
        findings, shell = results.findings, self.shell
        if cell.result is not None and any(finding.candidates for finding in findings):
            with faults.contained("the fixes"):
                runs = self._history.ending_with(cell.result)
                return NotebookFixes(findings, runs, shell.user_ns, Path(shell.starting_dir))
        return None


def _report(fault: Fault) -> None:
    """One line for the user, and the traceback folded below it for a bug report."""
    print(f"tapelab: {fault}", file=sys.stderr)
    folded = f"<summary>tapelab's traceback</summary><pre>{escape(fault.traceback)}</pre>"
    display({"text/plain": fault.traceback, "text/html": f"<details>{folded}</details>"}, raw=True)


def _has_ended(cell: Cell) -> bool:
    return cell.thread == get_ident() and not _is_running(cell.filename, sys._getframe())


def _is_running(filename: str, innermost: FrameType | None) -> bool:
    frames = traceback.walk_stack(innermost)
    return any(
        frame.f_code.co_filename == filename and frame.f_code.co_name.startswith(TOP_LEVEL)
        for frame, _ in frames
    )
