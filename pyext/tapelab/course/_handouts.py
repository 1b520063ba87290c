"""`tapelab export`: a notebook as an HTML page to hand out."""

from pathlib import Path

from nbconvert import HTMLExporter
from nbformat import NotebookNode

from tapelab.course._files import read
from tapelab.render.view import MIME_TYPE

_WIDGET_TYPE = "application/vnd.jupyter.widget-view+json"


def export(source: Path, page: Path) -> None:
    """Write the stored outputs as they are, and leave out the cells tagged `solution`."""
    notebook = read(source)
    notebook.cells = [c for c in notebook.cells if "solution" not in c.metadata.get("tags", ())]
    _prefer_pictures(notebook)
    resources = {"metadata": {"name": source.stem, "path": str(source.parent)}}
    html, _ = HTMLExporter(embed_images=True).from_notebook_node(notebook, resources)
    page.parent.mkdir(parents=True, exist_ok=True)
    page.write_text(html, encoding="utf-8")


def _prefer_pictures(notebook: NotebookNode) -> None:
    """Given the choice, nbconvert shows an inspector's widget, which needs the network."""
    for cell in (cell for cell in notebook.cells if "outputs" in cell):
        cell.outputs = [out for out in cell.outputs if "tapelab" not in out.get("metadata", {})]
    bundles = [out.get("data", {}) for cell in notebook.cells for out in cell.get("outputs", ())]
    for bundle in bundles:
        if MIME_TYPE in bundle:
            bundle.pop(_WIDGET_TYPE, None)
    if not any(_WIDGET_TYPE in bundle for bundle in bundles):
        notebook.metadata.pop("widgets", None)
