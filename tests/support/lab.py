"""A private Jupyter server, and a notebook open in a browser."""

import json
import os
import secrets
import shutil
import socket
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

import nbformat

# `make test` points this at an environment that holds the built wheel.
ENV = Path(os.environ.get("TAPELAB_JUPYTER_ENV", sys.prefix))
SETUP = "%load_ext tapelab\nfrom tapelab import tf\nimport numpy as np"
QUIET = {
    "@jupyterlab/apputils-extension/notification": {"fetchNews": "false"},
    # Cells outside the window would otherwise not be in the page.
    "@jupyterlab/notebook-extension/tracker": {"windowingMode": "none"},
}
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))
OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_for(url, process, log):
    deadline = time.monotonic() + 120
    while process.poll() is None and time.monotonic() < deadline:
        try:
            return DIRECT.open(url).close()
        except OSError:
            time.sleep(0.2)
    process.terminate()
    raise RuntimeError(f"The server did not start:\n{log.read_text()}")


def launch_chromium(playwright):
    """The one on PATH, or else Playwright's own."""
    installed = map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))
    return playwright.chromium.launch(
        executable_path=next(filter(None, installed), None), args=OFFLINE
    )


def launch_firefox(playwright):
    """Debian's, which Playwright drives by WebDriver BiDi, or else Playwright's own."""
    installed = shutil.which("firefox-esr")
    options = {"channel": "moz-firefox", "executable_path": installed} if installed else {}
    return playwright.firefox.launch(**options)


class Server:
    """`app` is "lab" or "notebook". Notebooks are served from `self.root`."""

    def __init__(self, home, app="lab", base_url="/", disabled=()):
        self.app, self.root, self.token = app, home / "root", secrets.token_hex(8)
        self.root.mkdir()
        for name, settings in QUIET.items():
            write_json(home / f"config/lab/user-settings/{name}.jupyterlab-settings", settings)
        off = {"disabledExtensions": dict.fromkeys(disabled, True)}
        write_json(home / "config/labconfig/page_config.json", off)
        port = free_port()
        self.url = f"http://127.0.0.1:{port}{base_url}"
        folders = {
            "JUPYTER_CONFIG_DIR": "config",
            "JUPYTER_DATA_DIR": "data",
            "JUPYTER_RUNTIME_DIR": "runtime",
            "IPYTHONDIR": "ipython",
        }
        environment = {name: str(home / folder) for name, folder in folders.items()}
        environment["PATH"] = f"{ENV / 'bin'}{os.pathsep}{os.environ['PATH']}"
        command = [
            ENV / "bin" / f"jupyter-{app}",
            "--no-browser",
            "--allow-root",
            "--ip=127.0.0.1",
            f"--port={port}",
            "--ServerApp.port_retries=0",
            f"--ServerApp.base_url={base_url}",
            f"--IdentityProvider.token={self.token}",
            "--LabApp.expose_app_in_browser=True",
            "--JupyterNotebookApp.expose_app_in_browser=True",
        ]
        with (home / "server.log").open("w") as log:
            self._process = subprocess.Popen(
                command, cwd=self.root, env=os.environ | environment, stdout=log, stderr=log
            )
        wait_for(f"{self.url}api/status?token={self.token}", self._process, home / "server.log")

    def api(self, path, method="GET"):
        request = urllib.request.Request(f"{self.url}api/{path}?token={self.token}", method=method)
        with DIRECT.open(request) as reply:
            return json.loads(reply.read() or "null")

    def write(self, name, *cells):
        notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(c) for c in cells])
        notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3"}
        nbformat.write(notebook, self.root / name)
        return name

    def end_sessions(self):
        for session in self.api("sessions"):
            self.api(f"sessions/{session['id']}", "DELETE")

    def stop(self):
        self._process.terminate()
        self._process.wait(60)


def write_json(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(data))


class Lab:
    """One browser tab on a Server."""

    def __init__(self, page, server):
        self.page, self.server = page, server

    def visit(self, path=""):
        """Load the application afresh, on a file if one is given."""
        is_lab = self.server.app == "lab"
        route = (f"lab/tree/{path}" if path else "lab") if is_lab else f"notebooks/{path}"
        self.page.goto(f"{self.server.url}{route}?token={self.server.token}{'&reset' * is_lab}")
        self.page.wait_for_function("window.jupyterapp !== undefined")
        self.page.evaluate("jupyterapp.restored")

    def open(self, name):
        self.visit(name)
        self.wait_until_idle()

    def wait_until_idle(self):
        self.page.wait_for_function(
            """() => {
                const kernel = jupyterapp.shell.currentWidget?.sessionContext?.session?.kernel;
                return kernel?.status === "idle" && kernel.connectionStatus === "connected";
            }"""
        )

    def command(self, name, arguments=None):
        self.page.evaluate(
            "async ([name, args]) => { await jupyterapp.commands.execute(name, args ?? {}); }",
            [name, arguments],
        )

    def run_all(self):
        self.command("notebook:run-all-cells")

    def run(self, *cells, name="test.ipynb"):
        """Open a new notebook of these cells, after one that loads tapelab, and run it."""
        self.open(self.server.write(name, SETUP, *cells))
        self.run_all()

    def theme(self, name):
        """ "Light" or "Dark"."""
        self.command("apputils:change-theme", {"theme": f"JupyterLab {name}"})
        self.page.wait_for_selector(
            f"body[data-jp-theme-name='JupyterLab {name}']", state="attached"
        )
        self.page.wait_for_selector("#jupyterlab-splash", state="detached")

    def inspector(self, index=0):
        return self.page.locator(".tl-inspector").nth(index)


class ReusedLab(Lab):
    """A tab that loads JupyterLab once, which costs more than most tests, for many notebooks."""

    def visit(self, path=""):
        if not self.page.url.startswith(self.server.url):
            super().visit()
        if path:
            self.command("docmanager:open", {"path": path})

    def clear(self):
        """Undo what a test may have done, except to navigate away, which `visit` notices."""
        self.page.context.set_offline(False)
        if self.page.url.startswith(self.server.url):
            self.page.evaluate(
                """async () => {
                    if (document.fullscreenElement) await document.exitFullscreen();
                    [...jupyterapp.shell.widgets("main")].forEach((widget) => widget.dispose());
                }"""
            )
        self.server.end_sessions()
