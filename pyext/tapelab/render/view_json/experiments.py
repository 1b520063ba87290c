"""The plots of the experiments. `labext/src/inspector/experiments/types.ts` describes them."""

from tapelab.experiments.plots.choice import plots_of
from tapelab.experiments.plots.plot import Bars, Histogram, LossAlongALine, Plot
from tapelab.render.tensor_json import Json, cell, packed
from tapelab.report import Report

_MOST = 12


def experiments_json(report: Report) -> list[Json]:
    found, plots = {finding.kind for finding in report.findings}, []
    for copy in report.copies[:_MOST]:
        site = copy.network.context.site if len(report.copies) > 1 else None
        with report.faults.contained("the plots of the experiments"):
            plots += [_plot(plot, f", {site}" if site else "") for plot in plots_of(copy, found)]
    return plots[:_MOST]


def _plot(plot: Plot, which: str) -> Json:
    words: Json = {"title": plot.title + which, "caption": plot.caption}
    if isinstance(plot, LossAlongALine):
        return words | {"line": _line(plot)}
    if isinstance(plot, Histogram):
        return words | {"histogram": _histogram(plot)}
    assert isinstance(plot, Bars)
    return words | {"bars": [[b.label, b.figure, cell(b.length), b.role] for b in plot.bars]}


def _line(plot: LossAlongALine) -> Json:
    points = {"xs": packed(plot.xs, 4), "losses": packed(plot.losses)}
    marks = {"before": cell(plot.before), "taken": plot.taken, "lowest": plot.lowest}
    return {"axis": plot.axis, **points, **marks}


def _histogram(plot: Histogram) -> Json:
    band = plot.band
    return {
        "axis": plot.axis,
        "counted": plot.counted,
        "edges": packed(plot.edges, 12),
        "shares": [[label, packed(shares, 4)] for label, shares in plot.shares.items()],
        **({"band": [band.label, cell(band.low), cell(band.high)]} if band else {}),
    }
