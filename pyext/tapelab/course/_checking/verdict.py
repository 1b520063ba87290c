"""What a check says about an answer."""

import re
from dataclasses import dataclass
from html import escape
from typing import Literal

from tapelab.render.terminal import printable_here

_LOOKS = {
    "correct": ("✓ Correct.", "#2e9e4f"),
    "partly correct": ("✗ Partly right.", "#e08a00"),
    "wrong": ("✗ Not yet.", "#e08a00"),
    "unattempted": ("Not attempted.", "#8a8a8a"),
    "unchecked": ("Not checked here.", "#8a8a8a"),
}


@dataclass(frozen=True, repr=False)
class Verdict:
    """The result of a check. It displays itself, and is true only if the answer is correct."""

    status: Literal["correct", "partly correct", "wrong", "unattempted", "unchecked"]
    message: str = ""
    share: float = 0.0  # of the exercise's points

    def __bool__(self) -> bool:
        return self.status == "correct"

    def __repr__(self) -> str:
        return printable_here(f"{_LOOKS[self.status][0]} {self.message}".strip())

    def _repr_html_(self) -> str:
        heading, colour = _LOOKS[self.status]
        body = re.sub(r"`([^`]*)`", r"<code>\1</code>", escape(self.message)).replace("\n", "<br>")
        style = f"border-left: 4px solid {colour}; padding: 4px 12px"
        return f'<div style="{style}"><b>{heading}</b> {body}</div>'


UNATTEMPTED = Verdict("unattempted", "Replace each `...` with your answer and run the cell again.")


def accept_anything(*answers: object) -> Verdict:
    """It takes the place of every check inside a submission, where no verdict counts."""
    return Verdict("correct")
