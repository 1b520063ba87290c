"""An IPython shell in this process, to run cells in as a notebook would."""

from textwrap import dedent

from IPython.core.interactiveshell import InteractiveShell
from IPython.utils.capture import capture_output
from traitlets.config import Config

from tapelab.render.view import MIME_TYPE


class Shell:
    def __init__(self):
        config = Config(
            {"HistoryManager": {"enabled": False}, "InteractiveShell": {"colors": "nocolor"}}
        )
        self.ipython = InteractiveShell.instance(config=config)
        self.names = self.ipython.user_ns
        self.run("%load_ext tapelab\nfrom tapelab import tf\nimport numpy as np")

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

    @property
    def bundle(self):
        return next(data for data in self.shown if MIME_TYPE in data)

    @property
    def view(self):
        return self.bundle[MIME_TYPE]

    @property
    def scene(self):
        return self.view["scenes"][self.view["selected"]]

    @property
    def titles(self):
        return [node["title"] for node in self.scene["pictures"][0]["nodes"]]


def plain(gradients):
    """A recording's gradients as Python numbers and lists."""
    return {name: None if g is None else g.numpy().tolist() for name, g in gradients.items()}


def unpacked(packed):
    return [float(text) for text in packed.split()]
