"""`Recording` and `load()`: what users read, show and save."""

import os
import warnings
from numbers import Integral
from pathlib import Path
from typing import Any, Literal

from tapelab.recording import file_format
from tapelab.recording.results import LiveResults, Results
from tapelab.recording.runs import TrainingRun
from tapelab.recording.safe_write import write_whole
from tapelab.render.graphviz.layout import draw
from tapelab.render.pages import offline_page
from tapelab.render.pictures.dot import sharpened, to_dot
from tapelab.render.pictures.slides import slides_as_dot
from tapelab.render.practice.worksheet import worksheet
from tapelab.render.preview import preview_html
from tapelab.render.tensor_json import Json
from tapelab.render.terminal import printable_here
from tapelab.render.view import MIME_TYPE
from tapelab.rules.finding import Finding
from tapelab.trace.unseen import Unseen
from tapelab.trace.values import CannotReplay

_ENDINGS = (".svg", ".png", ".dot", ".html", ".json")
_REDRAWN = (
    "These are not the gradients that were applied. The compiled step makes random draws that "
    "could not be repeated, so it was examined with other ones. `rec.unseen` says what to do."
)


class Recording:
    """What one run did, from `record()`, `%%tape --save` or `load()`.

    In a notebook it displays as the inspector.
    """

    def __init__(self, results: Results | LiveResults | None = None) -> None:
        self.results = results  # None until the block of `record()` ends

    @property
    def gradients(self) -> dict[str, Any]:
        """By source name, the answer to the last gradient call, or for a bare cell's target."""
        if self._finished.is_redrawn:
            warnings.warn(_REDRAWN, stacklevel=2)
        return dict(self._finished.gradients)

    @property
    def runs(self) -> list[TrainingRun]:
        """The figures of each training loop, in the order in which they began."""
        return list(self._finished.runs)

    @property
    def findings(self) -> list[Finding]:
        """What is wrong or worth knowing, the most important first."""
        return list(self._finished.findings)

    @property
    def unseen(self) -> list[Unseen]:
        """What was not seen, not examined or not finished. No finding can be about that."""
        return list(self._finished.unseen)

    def to_dot(self) -> str:
        """The default view of the graph, as DOT text."""
        graph = self._finished.graph
        return "digraph {\n}\n" if graph is None else to_dot(graph)

    def save(
        self,
        path: str | os.PathLike[str],
        *,
        step: int | Literal["forward", "backward"] | None = None,
        round: int | None = None,
        practice: bool | None = None,
    ) -> None:
        """Write the recording as .json, the inspector as .html, or the graph as .svg, .png or .dot.

        `step` draws that step with its formula. "backward" writes a numbered file for each step
        of that pass: `pass-01.svg`... for `pass.svg`. `round` picks a round of a loop.
        `practice` says whether an .html file opens in practice, whatever the recording does.
        """
        file = Path(path).expanduser()
        ending = file.suffix.lower()
        if practice is not None and ending != ".html":
            raise ValueError(f"Only an .html file can open in practice, and not {file.name!r}.")
        if ending not in _ENDINGS:
            endings = ", ".join(_ENDINGS)
            raise ValueError(f"Cannot save {file.name!r}: its name must end in {endings}.")
        if ending not in (".html", ".json"):
            pictures = [_drawn(dot, ending) for dot in self._dots(step, round)]
            files = _numbered(file, len(pictures)) if isinstance(step, str) else [file]
            write_whole(dict(zip(files, pictures, strict=True)))
        elif step is not None or round is not None:
            raise ValueError(f"A {ending} file has every step. Save one as .svg, .png or .dot.")
        else:
            write_whole({file: self._page(practice) if ending == ".html" else self._json()})

    def save_worksheet(
        self,
        path: str | os.PathLike[str],
        *,
        key: str | os.PathLike[str] | None = None,
        seed: int | None = None,
    ) -> None:
        """Write the backward pass as an .html page with blanks, for print, and its answer `key`.

        With a `seed`, the sources get other numbers, which are the same for the same seed.
        """
        files = [Path(name).expanduser() for name in (path, key) if name is not None]
        for file in files:
            if file.suffix.lower() != ".html":
                raise ValueError(f"Cannot save {file.name!r}: its name must end in .html.")
        if len({file.resolve() for file in files}) < len(files):
            raise ValueError("The worksheet and its key need different names.")
        data = self._for_practice(seed)
        calls, code = data["practice"]["calls"], data["files"]
        if not any(call["exercises"] or call["quiz"] for call in calls):
            reason = calls[-1]["limit"] if calls else "No tape recorded anything."
            raise ValueError(f"There is nothing to put on a worksheet. {reason}")
        write_whole({f: worksheet(calls, code, f is not files[0]).encode() for f in files})

    def __str__(self) -> str:
        return printable_here(self._finished.text)

    def __repr__(self) -> str:
        return "<Recording, still recording>" if self.results is None else str(self)

    def _repr_mimebundle_(self, **options: Any) -> dict[str, Any]:
        results, display = self._finished, self._finished.display
        if display is None:
            return {"text/plain": results.text}
        html = preview_html(results.findings, results.unseen, display.preview)
        return {"text/plain": results.text, "text/html": html, MIME_TYPE: display.inspector}

    @property
    def _finished(self) -> Results | LiveResults:
        if self.results is None:
            raise RuntimeError("The recording is not finished. Read it after its block or cell.")
        return self.results

    def _json(self) -> bytes:
        results = self._finished
        return file_format.dumps(results if isinstance(results, Results) else results.complete())

    def _page(self, practice: bool | None) -> bytes:
        data = self._for_practice() if practice else self._inspector
        if practice is not None and "practice" in data:
            data = data | {"practice": data["practice"] | {"opens": practice}}
        return offline_page(data).encode()

    def _for_practice(self, seed: int | None = None) -> Json:
        results = self._finished
        if seed is not None and (not isinstance(seed, Integral) or seed < 0):
            raise ValueError(f"seed is a whole number from 0 up, and not {seed!r}.")
        if isinstance(results, LiveResults):
            try:
                return results.for_practice(seed)
            except CannotReplay as reason:
                raise ValueError(f"The sources cannot be given other numbers. {reason}") from None
        if seed is not None:
            raise ValueError("A loaded recording cannot be replayed with other numbers.")
        if "practice" not in self._inspector:
            raise ValueError("This recording holds no exercises. Record the code again.")
        return self._inspector

    @property
    def _inspector(self) -> Json:
        display = self._finished.display
        if display is None:
            raise RuntimeError("The inspector could not be drawn. `unseen` says why.")
        return display.inspector

    def _dots(self, step: int | str | None, round: int | None) -> list[str]:
        if step is None and round is None:
            return [self.to_dot()]
        if not isinstance(step, Integral | None) and step not in ("forward", "backward"):
            raise ValueError(f'step must be a number, "forward" or "backward", not {step!r}.')
        results = self._finished
        decks = results.decks if isinstance(results, Results) else results.decks_with(round)
        return slides_as_dot(decks, step, round)


def load(path: str | os.PathLike[str]) -> Recording:
    """Read a recording that was saved as .json. It needs no TensorFlow and no source files."""
    try:
        return Recording(file_format.loads(Path(path).expanduser().read_bytes()))
    except file_format.Unreadable as cause:
        raise ValueError(f"Cannot load {os.fspath(path)}: {cause}") from None


def _drawn(dot: str, ending: str) -> bytes:
    if ending == ".dot":
        return dot.encode()
    return draw(sharpened(dot) if ending == ".png" else dot, ending[1:])


def _numbered(file: Path, count: int) -> list[Path]:
    digits = max(2, len(str(count)))
    return [file.with_stem(f"{file.stem}-{i:0{digits}}") for i in range(1, count + 1)]
