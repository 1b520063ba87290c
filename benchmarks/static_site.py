"""From opening a site's link to its first graph, beside a bare JupyterLite that imports numpy.

    python benchmarks/static_site.py

It needs the `site` and `dev` extras, Chromium, and `make pyodide`. Files come over loopback.
"""

import json
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import nbformat
from playwright.sync_api import sync_playwright

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

from support.lab import OFFLINE
from support.site import PYODIDE, Site, serving
from tapelab.cli import main

ROUNDS = 3


def bare_site(folder: Path) -> Path:
    """JupyterLite as it comes, with the same Pyodide. Its kernel also needs the `comm` wheel."""
    shutil.copytree(PYODIDE, folder / "static" / "pyodide")
    pip = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps"]
    subprocess.run([*pip, "--dest", folder / "pypi", "comm"], check=True, capture_output=True)
    (folder / "files").mkdir()
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell("import numpy")])
    notebook.metadata.kernelspec = {"name": "python", "display_name": "Python"}
    nbformat.write(notebook, folder / "files" / "bare.ipynb")
    kernel = Path(sys.prefix, "share/jupyter/labextensions/@jupyterlite/pyodide-kernel-extension")
    options = (
        "--apps=lab",
        "--ignore-sys-prefix",
        f"--LiteBuildConfig.federated_extensions={kernel}",
    )
    exposed = {"jupyter-config-data": {"exposeAppInBrowser": True}}
    (folder / "jupyter-lite.json").write_text(json.dumps(exposed))
    build = [sys.executable, "-m", "jupyterlite_core", "build", *options]
    subprocess.run(build, cwd=folder, check=True, capture_output=True)
    return folder / "_output"


def to_first_graph(site: Site) -> None:
    site.open("01-a-first-tape.ipynb")
    site.page.evaluate("void jupyterapp.commands.execute('notebook:run-all-cells')")
    site.page.wait_for_selector(".tl-node", state="attached")


def to_numpy(site: Site) -> None:
    site.open("bare.ipynb")
    site.run_all()


def cold_and_warm(playwright: Any, folder: Path, wait: Any) -> list[float]:
    """Seconds with an empty profile, the MB fetched then, and seconds on a second visit."""
    figures = []
    with serving(folder) as server, tempfile.TemporaryDirectory() as profile:
        for _ in range(2):
            browser = playwright.chromium.launch_persistent_context(
                profile, executable_path=shutil.which("chromium"), args=OFFLINE
            )
            browser.set_default_timeout(120_000)
            site = Site(browser.new_page(), server.url, is_guarded=False)
            began = time.perf_counter()
            wait(site)
            figures += [time.perf_counter() - began, sum(server.sent.values()) / 1e6]
            browser.close()
    return figures[:3]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name, sync_playwright() as playwright:
        main(["site", f"{name}/ours", "--pyodide", str(PYODIDE)])
        sites = {
            "tapelab": (Path(name, "ours"), to_first_graph),
            "bare": (bare_site(Path(name, "bare")), to_numpy),
        }
        rounds = [
            [cold_and_warm(playwright, *site) for site in sites.values()] for _ in range(ROUNDS)
        ]
        size = sum(file.stat().st_size for file in Path(name, "ours").rglob("*") if file.is_file())
    for title, column in zip(sites, zip(*rounds, strict=True), strict=True):
        cold, fetched, warm = map(statistics.median, zip(*column, strict=True))
        print(f"{title}: {cold:.1f} s cold, {warm:.1f} s warm, {fetched:.1f} MB fetched")
    print(f"The site is {size / 1e6:.0f} MB on disk.")
