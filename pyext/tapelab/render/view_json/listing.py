"""The source lines that the view shows beside the graph."""

from tapelab.render.tensor_json import Json
from tapelab.source.program import File, Site
from tapelab.trace.numbers import shorten


class Listing:
    """Lines are gathered as they are cited."""

    def __init__(self) -> None:
        self.cited: dict[File, set[int]] = {}

    def cite(self, site: Site | None) -> list[int] | None:
        if site is None or not site.code:
            return None
        self.cited.setdefault(site.file, set()).add(site.line)
        return [list(self.cited).index(site.file), site.line]

    def json(self) -> list[Json]:
        return [
            {"label": f.label, "lines": self._lines(f, lines)} for f, lines in self.cited.items()
        ]

    def _lines(self, file: File, cited: set[int]) -> list[tuple[int, str]]:
        """A short cell whole; of anything else, what is cited and its neighbours."""
        is_whole = file.is_cell and not file.label and len(file.lines) <= 80
        near = {line + offset for line in sorted(cited)[:200] for offset in (-1, 0, 1)}
        numbered = enumerate(file.lines, 1)
        return [(n, shorten(text, 160)) for n, text in numbered if is_whole or n in near]
