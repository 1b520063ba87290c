"""The three forms that the result of an experiment can take. All are plain data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Plot:
    title: str
    caption: str  # whole sentences, with the figures
    kinds: Sequence[str]  # of the findings that it would be the evidence for


@dataclass(frozen=True)
class LossAlongALine(Plot):
    axis: str
    xs: Sequence[float]
    losses: Sequence[float]
    before: float
    taken: int  # the position of the step that the run took
    lowest: int | None  # that of the bottom of the dip, if there is one elsewhere


@dataclass(frozen=True)
class Band:
    label: str
    low: float
    high: float


@dataclass(frozen=True)
class Histogram(Plot):
    axis: str
    counted: str  # what the shares are shares of
    edges: Sequence[float]
    shares: Mapping[str, Sequence[float]]  # of each group, by its label
    band: Band | None = None


@dataclass(frozen=True)
class Bar:
    label: str
    figure: str
    length: float  # 1 is that of the bar that the others are compared with
    role: str = "other"  # or "reference", or "own" for the model as the run left it


@dataclass(frozen=True)
class Bars(Plot):
    bars: Sequence[Bar]
