"""The Gradient flow tab, as the view's JSON holds it."""

from tapelab.analysis.training.gradient_flow import GradientFlow, LayerFlow
from tapelab.render.captions import printable
from tapelab.render.tensor_json import Json, cell, packed
from tapelab.render.view_json.listing import Listing
from tapelab.trace.numbers import shorten

_MOST_POINTS = 200


def flow_json(flow: GradientFlow, round: int, listing: Listing) -> Json:
    """`round` is that of the scene, whose bars are drawn."""
    data: Json = {
        "rounds": flow.rounds,
        "shown": flow.rounds.index(round) if round in flow.rounds else len(flow.rounds) - 1,
        "layers": [_layer(layer, listing) for layer in flow.layers],
        "layersLeftOut": flow.left_out,
    }
    if stages := flow.through_time:
        shown = [*stages[: -1 : 1 + len(stages) // _MOST_POINTS], stages[-1]]
        data["throughTime"] = {
            "steps": packed((stage.depth - 1 for stage in shown), 12),
            "sizes": packed(stage.size for stage in shown),
        }
    return data


def _layer(layer: LayerFlow, listing: Listing) -> Json:
    figures = {"gradient": layer.gradient, "dead": layer.dead, "update": layer.update}
    return {
        "name": printable(shorten(layer.name, 80)),
        "at": listing.cite(layer.site),
        "saturates": layer.saturates,
        **{key: [None if x is None else cell(x) for x in xs] for key, xs in figures.items()},
    }
