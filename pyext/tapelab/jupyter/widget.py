"""The inspector as a widget, for front ends that lack the lab extension."""

import json
from collections.abc import Callable
from typing import Any

import anywidget
import traitlets

from tapelab.render.pages import built
from tapelab.render.tensor_json import Json


class InspectorWidget(anywidget.AnyWidget):
    _esm = traitlets.Unicode(built("widget-loader.js")).tag(sync=True)
    _anywidget_id = traitlets.Unicode(f"{__name__}.InspectorWidget").tag(sync=True)
    _css = traitlets.Unicode(built("inspector.css")).tag(sync=True)
    code = traitlets.Bytes(built("widget.js").encode()).tag(sync=True)
    # As bytes too, since ipywidgets would search a dict for buffers, item by item.
    view = traitlets.Bytes().tag(sync=True)
    layout = traitlets.Any(None).tag(sync=False)  # ipywidgets would make a second widget for it

    def __init__(self, view: Json, answer: Callable[[Json], Json]) -> None:
        super().__init__(view=json.dumps(view, check_circular=False).encode())
        self._answer = answer
        self.on_msg(self._on_question)

    def add_traits(self, **traits: Any) -> None:
        """anywidget would make a new class for each widget, to add a trait that this one has."""
        if new := {name: trait for name, trait in traits.items() if not self.has_trait(name)}:
            super().add_traits(**new)

    def _on_question(self, widget: object, message: Json, buffers: Any) -> None:
        self.send({"id": message["id"], "reply": self._answer(message["request"])})
