"""An IPython shell in this process, to run cells in as a notebook would."""

import base64
import gc
import json
import zlib
from textwrap import dedent

from IPython.core.interactiveshell import InteractiveShell
from IPython.utils.capture import capture_output
from traitlets.config import Config

MIME_TYPE = "application/vnd.tapelab.inspector+json"
NUMPY_ENGINE = "from tapelab import tf"
TENSORFLOW = """import keras
import tensorflow as tf
from keras import layers
keras.backend.clear_session()
keras.utils.set_random_seed(0)"""


class Shell:
    def __init__(self, imports=NUMPY_ENGINE):
        # IPython's reset and Keras's clear_session each collect garbage, which takes 0.3 s once
        # TensorFlow is imported. Freezing makes them skip what earlier tests left alive.
        gc.collect()
        gc.freeze()
        config = Config(
            {"HistoryManager": {"enabled": False}, "InteractiveShell": {"colors": "nocolor"}}
        )
        self.ipython = InteractiveShell.instance(config=config)
        self.names = self.ipython.user_ns
        self.run(f"%load_ext tapelab\n{imports}\nimport numpy as np").raise_error()

    def close(self):
        self.run("%unload_ext tapelab")
        self.ipython.reset()
        self.ipython.cleanup()
        InteractiveShell.clear_instance()

    def run(self, cell, cell_id=None):
        """Run a cell as it is. Afterwards `printed`, `complained` and `shown` hold its output."""
        with capture_output() as output:
            self.result = self.ipython.run_cell(cell, store_history=True, cell_id=cell_id)
        self.printed, self.complained = output.stdout, output.stderr
        self.shown = [shown.data for shown in output.outputs]
        return self.result

    def tape(self, body, arguments=""):
        """Run a %%tape cell whose line 2 is the first of `body`, and return its Recording."""
        self.names.pop("rec", None)
        self.run(f"%%tape {arguments} --save rec\n{dedent(body).strip()}")
        assert "tapelab:" not in self.complained, self.complained
        return self.names["rec"]

    def switch_to(self, imports):
        """Forget every name, and start again with these imports."""
        self.ipython.reset()
        self.run(f"{imports}\nimport numpy as np").raise_error()

    @property
    def bundle(self):
        return next(data for data in self.shown if MIME_TYPE in data)

    @property
    def view(self):
        data = self.bundle[MIME_TYPE]
        return data | {"scenes": [whole(scene) for scene in data["scenes"]]}

    @property
    def scene(self):
        return self.view["scenes"][self.view["selected"]]

    @property
    def titles(self):
        return [node["title"] for node in self.scene["pictures"][0]["nodes"]]


def whole(scene):
    bulk = scene.get("compressed")
    return scene | json.loads(zlib.decompress(base64.b64decode(bulk))) if bulk else scene


def plain(gradients):
    """A recording's gradients as Python numbers and lists."""
    return {name: None if g is None else g.numpy().tolist() for name, g in gradients.items()}


def programs_in(path):
    """By title, the programs of a file in which each starts with "== title"."""
    return dict(block.split("\n", 1) for block in path.read_text().split("\n== ")[1:])


def told(rec):
    return [(finding.kind, finding.line, finding.severity) for finding in rec.findings]


def problems(rec):
    return [finding for finding in rec.findings if finding.severity == "problem"]


def unpacked(packed):
    return [float(text) for text in packed.split()]
