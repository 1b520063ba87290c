"""The inspector as a widget, for front ends that lack the lab extension."""

from collections.abc import Callable
from typing import Any

import anywidget
import traitlets

from tapelab.render.pages import built
from tapelab.render.tensor_json import Json


class InspectorWidget(anywidget.AnyWidget):
    _esm = built("widget.js")
    _css = built("inspector.css")
    view = traitlets.Dict().tag(sync=True)

    def __init__(self, view: Json, answer: Callable[[Json], Json]) -> None:
        super().__init__(view=view)
        self._answer = answer
        self.on_msg(self._on_question)

    def _on_question(self, widget: object, message: Json, buffers: Any) -> None:
        self.send({"id": message["id"], "reply": self._answer(message["request"])})

    def close(self) -> None:
        if self.comm is not None:
            self.layout.close()  # a widget too, which would otherwise stay
        super().close()
