"""Having JupyterLite build the site."""

import importlib.util
import json
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import quote

from jupyter_core.paths import jupyter_data_dir, jupyter_path

from tapelab.common.bad_input import BadInput
from tapelab.course._autosave import setting_overrides
from tapelab.course._files import write_new
from tapelab.course._site.notebooks import for_lite
from tapelab.course._site.packages import select_packages, startup_file
from tapelab.course._site.updating import check_is_free_or_ours, update

_KERNEL = "@jupyterlite/pyodide-kernel-extension"
_RELEASE = "https://github.com/pyodide/pyodide/releases/download/{0}/pyodide-{0}.tar.bz2"
# On later visits JupyterLab reopens what the student had open.
_FIRST_VISIT = """<script>{
  const visited = "tapelab visited " + location.pathname;
  if (!location.search && !localStorage[visited]) history.replaceState(null, "", "?path=%s");
  localStorage[visited] = true;
}</script>"""
# Or the browser may clear the students' work when it is short of space.
_KEEP_STORAGE = "<script>navigator.storage?.persist?.();</script>"


def build(folder: Path, contents: Mapping[Path, bytes], pyodide: str | None) -> None:
    """`contents` are the files that students see, and the first is the one that opens."""
    if importlib.util.find_spec("jupyterlite_pyodide_kernel") is None:
        raise BadInput("A site needs JupyterLite. Install tapelab again with its `site` extra.")
    check_is_free_or_ours(folder)
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        write_new(
            {work / "files" / place: for_lite(place, text) for place, text in contents.items()}
        )
        site = _run_jupyterlite(work, _source_of(pyodide))
        select_packages(site / "static" / "pyodide", contents)
        _configure(site)
        _open_at(site, next(iter(contents)))
        (site / ".nojekyll").touch()  # or GitHub Pages would leave some files out
        update(folder, site)


def _source_of(pyodide: str | None) -> str:
    from jupyterlite_pyodide_kernel.constants import PYODIDE_VERSION

    if pyodide is None or pyodide.startswith(("http://", "https://")):
        return pyodide or _RELEASE.format(PYODIDE_VERSION)
    path = Path(pyodide).expanduser().resolve()
    if not ((path / "pyodide-lock.json").is_file() or (path.is_file() and path.suffix == ".bz2")):
        raise BadInput(f"{pyodide} is neither Pyodide's .tar.bz2 nor the folder inside that.")
    return str(path)


def _run_jupyterlite(work: Path, pyodide: str) -> Path:
    settings = {
        "apps": ["lab"],
        "no_sourcemaps": True,
        "no_unused_shared_packages": True,
        # Whatever else is installed here may need a server.
        "ignore_sys_prefix": True,
        "federated_extensions": [*map(_extension, ("tapelab", _KERNEL))],
    }
    config = {"LiteBuildConfig": settings, "PyodideAddon": {"pyodide_url": pyodide}}
    if Path(pyodide).is_dir():
        shutil.copytree(pyodide, work / "static" / "pyodide")
        del config["PyodideAddon"]
    elif not Path(pyodide).is_file():
        settings["cache_dir"] = cache = str(Path(jupyter_data_dir(), "tapelab-site-cache"))
        print(f"Getting Pyodide, which is kept in {cache} for the next time.", flush=True)
    (work / "jupyter_lite_config.json").write_text(json.dumps(config), encoding="utf-8")
    command = [sys.executable, "-P", "-m", "jupyterlite_core", "build"]
    done = subprocess.run(command, cwd=work, capture_output=True, text=True, errors="replace")
    if done.returncode:
        reason = [line for line in (done.stdout + done.stderr).splitlines() if "Error" in line]
        raise BadInput(
            f"JupyterLite could not build the site with {pyodide}: {''.join(reason[-1:]).strip()}\n"
            "If this machine cannot download that file, pass a copy of it with --pyodide."
        )
    return work / "_output"


def _extension(name: str) -> str:
    for folder in jupyter_path("labextensions", name):
        if Path(folder, "package.json").is_file():
            return str(Path(folder).resolve())
    raise BadInput(f"The JupyterLab extension {name} is not installed beside this Python.")


def _configure(site: Path) -> None:
    file = site / "jupyter-lite.json"
    config = json.loads(file.read_text(encoding="utf-8"))
    data = config["jupyter-config-data"]
    data |= {"appName": "tapelab", "exposeAppInBrowser": True}
    data["settingsOverrides"] = setting_overrides()
    data["litePluginSettings"][f"{_KERNEL}:kernel"] |= {
        "disablePyPIFallback": True,
        "loadPyodideOptions": {
            # Fetched while Python starts, and there without a `%pip install`.
            "packages": ["micropip", "ipython", "jedi", "comm", "tapelab"],
            "env": {"PYTHONSTARTUP": startup_file(site / "static" / "pyodide")},
        },
    }
    file.write_text(json.dumps(config, indent=2), encoding="utf-8")


def _open_at(site: Path, notebook: Path) -> None:
    script = _FIRST_VISIT % quote(quote(notebook.as_posix()))  # JupyterLite decodes it twice
    page = site / "lab" / "index.html"
    page.write_bytes(
        page.read_bytes().replace(b"<head>", f"<head>{script}{_KEEP_STORAGE}".encode(), 1)
    )
