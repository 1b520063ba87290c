import nbformat
import pytest
from nbclient import NotebookClient

import build_notebooks


@pytest.fixture(scope="session")
def teachers_notebook():
    """The text of a notebook that a teacher wrote, ran and saved."""
    cells = [
        nbformat.v4.new_markdown_cell("# Dérivées"),
        nbformat.v4.new_code_cell("%load_ext tapelab\nfrom tapelab import tf"),
        nbformat.v4.new_code_cell("%%tape\nx = tf.Variable(3.0)\ny = x * x * 7"),
        nbformat.v4.new_code_cell("from IPython.display import HTML\nHTML('<i>own</i>'.upper())"),
        nbformat.v4.new_code_cell("print('the secret')", metadata={"tags": ["solution"]}),
        nbformat.v4.new_code_cell(""),
    ]
    notebook = nbformat.v4.new_notebook(cells=cells, metadata=build_notebooks.METADATA)
    # With the widget's state and its random ids, as JupyterLab can save them.
    NotebookClient(notebook).execute()
    return nbformat.writes(notebook)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """An empty working folder, outside this project and its pytest settings."""
    monkeypatch.chdir(tmp_path)
    return tmp_path
