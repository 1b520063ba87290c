"""All that a Recording can give, as plain data: read from a file, or worked out from a run."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from tapelab.analysis.call_context import CallContext
from tapelab.analysis.gradient_calls import returned
from tapelab.analysis.graph.pictures import GraphViews
from tapelab.backends.backend import Captured
from tapelab.backends.registry import analysing
from tapelab.recording.runs import TrainingRun, runs_of
from tapelab.render import captions
from tapelab.render.pictures.cards import drawing_of
from tapelab.render.pictures.drawing import Drawing
from tapelab.render.pictures.slides import Deck
from tapelab.render.preview import Preview, Table, gradient_tables, practice_preview, preview_of
from tapelab.render.slide_decks import slide_decks
from tapelab.render.tensor_json import Json
from tapelab.render.text import practice_text, text_form, text_sections
from tapelab.render.view import View
from tapelab.report import Report
from tapelab.rules.finding import Finding
from tapelab.trace.unseen import Unseen
from tapelab.trace.values import Numbers, Value


@dataclass(frozen=True)
class Display:
    """What a notebook shows besides the text form."""

    preview: Preview
    inspector: Json


@dataclass(frozen=True)
class Results:
    """These are the fields of a saved file, so their names must stay."""

    text: str
    findings: list[Finding]
    unseen: list[Unseen]
    gradients: dict[str, Any]  # each an array, a Summary or None
    graph: Drawing | None
    decks: list[Deck]
    display: Display | None  # None after a bug of ours, which is then among `unseen`
    runs: list[TrainingRun] = field(default_factory=list)
    is_redrawn: bool = False  # `gradients` are for other random numbers than the real call's

    @property
    def gradient_numbers(self) -> dict[str, Numbers | None]:
        return self.gradients


class LiveResults:
    """The same for a run in this process. Each part is worked out when it is first wanted."""

    def __init__(
        self, captured: Captured, report: Report, tab: str | None, in_practice: bool
    ) -> None:
        self._captured = captured  # a later cell that asks one of its tapes looks for it
        self.report, self._tab, self.in_practice = report, tab, in_practice

    @property
    @analysing()
    def text(self) -> str:
        if self.in_practice:
            return practice_text(self.report)
        return text_form(self.report, self._sections)

    @property
    def findings(self) -> list[Finding]:
        return [finding.detached() for finding in self.report.findings]

    @property
    def unseen(self) -> list[Unseen]:
        return self.report.unseen

    @property
    @analysing()
    def gradients(self) -> dict[str, Any]:
        """As tensors of the engine that ran."""
        backend, splits = self._captured.backend, self.report.trace.row_splits
        found: dict[str, Any] = {}
        for name, source, value in self._last_answer():
            found[name] = value and (backend.tensor_of(value) if value.is_kept else value.numbers)
            if value and value.is_kept and source.id in splits:
                found[name] = backend.ragged(found[name], splits[source.id])
        return found

    @property
    @analysing()
    def gradient_numbers(self) -> dict[str, Numbers | None]:
        return {name: value.numbers if value else None for name, _, value in self._last_answer()}

    @property
    def is_redrawn(self) -> bool:
        return any(context.call.is_redrawn for context in self._answered[-1:])

    @cached_property
    def runs(self) -> list[TrainingRun]:
        with analysing(), self.report.faults.contained("the figures of the training"):
            return runs_of(self.report)
        return []

    @property
    @analysing()
    def graph(self) -> Drawing | None:
        scene = self.report.main_scene
        if scene is None:
            return None
        views = GraphViews(self.report.folding(scene), most=1)
        return drawing_of(views, views.pictures[0], heat_maps=True)

    @analysing()
    def decks_with(self, round: int | None) -> list[Deck]:
        return slide_decks(self.view, round)

    @analysing()
    def for_practice(self, seed: int | None = None) -> Json:
        """The inspector's JSON with its exercises in full, and with other numbers for a `seed`."""
        view, practice = self.view, self.view.whole_practice
        data = practice.json if seed is None else practice.all_again(seed, view.listing)
        return view.json | {"practice": data, "files": view.listing.json()}

    @property
    @analysing()
    def display(self) -> Display | None:
        with self.report.faults.contained("the pictures"):
            view = self.view
            preview = practice_preview(view) if self.in_practice else preview_of(view, self._tables)
            return Display(preview, view.stored)
        return None

    @cached_property
    def view(self) -> View:
        with analysing():
            return View(
                self.report, self._tab, lambda: (self._sections, self._tables), self.in_practice
            )

    @analysing()
    def complete(self) -> Results:
        """The pictures come first, as a fault in them adds to the text and to `unseen`."""
        display, graph, decks = self.display, None, []
        with self.report.faults.contained("the pictures"):
            graph, decks = self.graph, self.decks_with(None)
        rest = self.gradient_numbers, graph, decks, display, self.runs, self.is_redrawn
        return Results(self.text, self.findings, self.unseen, *rest)

    @cached_property
    def _sections(self) -> list[list[str]]:
        return text_sections(self.report, self._tab or "graph")

    @cached_property
    def _tables(self) -> list[Table]:
        return gradient_tables(self.report)

    @property
    def _answered(self) -> list[CallContext]:
        return [context for context in self.report.calls.listed if context.call.error is None]

    def _last_answer(self) -> Iterator[tuple[str, Value, Value | None]]:
        """Each source's name, the source, and its gradient."""
        for last in self._answered[-1:]:
            yield from zip(
                captions.source_names(last), last.call.sources, returned(last), strict=True
            )
