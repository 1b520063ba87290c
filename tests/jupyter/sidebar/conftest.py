from textwrap import dedent

import pytest

from tapelab.jupyter.extension import Extension


class Picture:
    """Runs cells, and shows what a sidebar would after the last of them."""

    def __init__(self, shell):
        self.shell = shell

    def run(self, *cells, cell_id=None):
        for cell in cells:
            self.shell.run(dedent(cell).strip(), cell_id).raise_error()
            assert not self.shell.complained
            self.look()
        return self.rows

    def look(self, mid_cell=False):
        self.summary = Extension.of(self.shell.ipython).sidebar._summariser.summarise(mid_cell)
        self.rows = {row["name"]: row for row in self.summary.rows.values()}
        self.tapes = {tape["name"]: tape for tape in self.summary.tapes}
        return self


@pytest.fixture
def picture(shell):
    return Picture(shell)
