"""`record()` and `Recording`: the inspector, from Python."""

import os
import sys
from collections.abc import Iterable
from functools import cached_property
from numbers import Integral
from pathlib import Path
from types import FrameType, TracebackType
from typing import Any, Literal

from tapelab.analysis.graph.pictures import GraphViews
from tapelab.backends.backend import Captured, CellOptions
from tapelab.backends.registry import analysing
from tapelab.backends.run import Run
from tapelab.render import captions, pages
from tapelab.render.cards import cards_of
from tapelab.render.dot import Look, sharpened, to_dot
from tapelab.render.layout import draw
from tapelab.render.slides import Slides
from tapelab.render.terminal import printable_here
from tapelab.render.text import text_form, text_sections
from tapelab.render.view import MIME_TYPE, View
from tapelab.report import Report, returned
from tapelab.rules.finding import Finding
from tapelab.rules.kinds import kinds_named
from tapelab.source.program import Program
from tapelab.trace.faults import Faults

__all__ = ["Finding", "Recording", "record"]

_FORMS = (".svg", ".png", ".dot", ".html")


class Recording:
    """What one run did, from `record()` or `%%tape --save`. It displays as the inspector."""

    def __init__(self) -> None:
        self._finished: Report | None = None
        self._captured: Captured | None = None
        self._tab = "graph"

    @property
    def gradients(self) -> dict[str, Any]:
        """By source name, the answer to the last gradient call, or for a bare cell's target."""
        answered = [context for context in self._report.contexts if context.call.error is None]
        if not answered:
            return {}
        assert self._captured is not None
        tensor_of, context = self._captured.backend.tensor_of, answered[-1]
        with analysing():
            tensors = [None if g is None else tensor_of(g) for g in returned(context)]
        return dict(zip(captions.source_names(context), tensors, strict=True))

    @property
    def findings(self) -> list[Finding]:
        """Why gradients are None, NaN, zero or incomplete, the most important first."""
        return [diagnosis.finding for diagnosis in self._report.diagnoses]

    def to_dot(self) -> str:
        """The default view of the graph, as DOT text."""
        with analysing():
            scene = self._report.main_scene
            if scene is None:
                return "digraph {\n}\n"
            views = GraphViews(self._report.folding(scene), most=1)
            picture = views.pictures[0]
            return to_dot(picture, cards_of(views, picture), Look(heat_maps=True))

    def save(
        self,
        path: str | os.PathLike[str],
        *,
        step: int | Literal["forward", "backward"] | None = None,
        round: int | None = None,
    ) -> None:
        """Write the graph as .svg, .png or .dot, or the whole inspector as one .html file.

        `step` draws that step with its formula. "backward" writes a numbered file for each step
        of that pass: `pass-01.svg`... for `pass.svg`. `round` picks a round of a loop.
        """
        file = Path(path).expanduser()
        form = file.suffix.lower()
        if form not in _FORMS:
            raise ValueError(
                f"Cannot save {file.name!r}: its name must end in {', '.join(_FORMS)}."
            )
        if form == ".html":
            if step is not None or round is not None:
                raise ValueError("An .html file has every step. Save one as .svg, .png or .dot.")
            file.write_bytes(pages.offline_page(self._view.json).encode())
            return
        for name, dot in self._drawings(file, step, round).items():
            text = sharpened(dot) if form == ".png" else dot
            name.write_bytes(text.encode() if form == ".dot" else draw(text, form[1:]))

    def _drawings(self, file: Path, step: int | str | None, round: int | None) -> dict[Path, str]:
        if step is None and round is None:
            return {file: self.to_dot()}
        if not isinstance(step, Integral | None) and step not in ("forward", "backward"):
            raise ValueError(f'step must be a number, "forward" or "backward", not {step!r}.')
        with analysing():
            slides = Slides(self._view, round)
            if not isinstance(step, str):
                return {file: slides.whole() if step is None else slides.at_step(step)}
            frames = slides.of_pass(is_forward=step == "forward")
        digits = max(2, len(str(len(frames))))
        return {
            file.with_stem(f"{file.stem}-{i:0{digits}}"): frame for i, frame in enumerate(frames, 1)
        }

    def __str__(self) -> str:
        return printable_here(self._text())

    def _text(self) -> str:
        with analysing():
            return text_form(self._sections, self._report.notices)

    @cached_property
    def _sections(self) -> list[list[str]]:
        return text_sections(self._report, self._tab)

    @cached_property
    def _tables(self) -> str:
        return pages.gradient_tables(self._report)

    def __repr__(self) -> str:
        return "<Recording, still recording>" if self._finished is None else str(self)

    def _repr_mimebundle_(self, **options: Any) -> dict[str, Any]:
        pictures = {}
        with analysing(), self._report.faults.contained("the pictures"):
            pictures = {
                "text/html": pages.still(self._view, self._tables),
                MIME_TYPE: self._view.json,
            }
        return {"text/plain": self._text(), **pictures}

    def _analyse(self, captured: Captured, faults: Faults, **options: Any) -> None:
        self._captured = captured  # a later cell that asks one of its tapes looks for it
        self._finished = Report(captured.trace, captured.replayer, faults, **options)

    @property
    def _report(self) -> Report:
        if self._finished is None:
            raise RuntimeError("The recording is not finished. Read it after its block or cell.")
        return self._finished

    @cached_property
    def _view(self) -> View:
        with analysing():
            return View(self._report, self._tab, meanwhile=lambda: (self._sections, self._tables))


class _Recorder:
    def __init__(self, check: bool, ignore: frozenset[str]) -> None:
        self._check, self._ignore = check, ignore

    def __enter__(self) -> Recording:
        self._frame: FrameType | None = sys._getframe(1)
        self._recording = Recording()
        self._run: Run | None = Run(CellOptions(top=self._frame))
        self._run.start()
        return self._recording

    def __exit__(
        self, kind: object, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        run, frame, self._run, self._frame = self._run, self._frame, None, None
        assert run is not None and frame is not None
        run.stop(error)
        program = Program()
        main = program.set_main(frame.f_code.co_filename)
        faults = Faults()
        with analysing(), faults.contained("the whole recording"):
            captured = run.finish(
                program, main, {**frame.f_globals, **frame.f_locals}, faults, whole=self._check
            )
            self._recording._analyse(captured, faults, check=self._check, ignore=self._ignore)


def record(*, check: bool = False, ignore: str | Iterable[str] = ()) -> _Recorder:
    """Record a `with` block as `%%tape` records a cell.

    `check` adds finite differences. Findings of the kinds in `ignore` are left out.
    """
    return _Recorder(check, kinds_named([ignore] if isinstance(ignore, str) else ignore))
