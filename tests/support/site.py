"""A built site on a plain file server, under a sub-path, and a browser that reaches no other."""

import contextlib
import functools
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

from support.lab import Lab

# `make test` puts it there.
PYODIDE = Path(__file__).parents[2] / "build" / "pyodide"
RUN = """async (code) => {
    const texts = [], { kernel } = jupyterapp.shell.currentWidget.sessionContext.session;
    const future = kernel.requestExecute({ code });
    future.onIOPub = ({ content: c }) => texts.push(c.text ?? c.data?.["text/plain"] ?? "");
    const { content } = await future.done;
    return [texts.join(""), content.evalue ?? null];
}"""


class _Handler(SimpleHTTPRequestHandler):
    def log_message(self, *args):
        pass

    def copyfile(self, source, destination):
        content = source.read()
        self.server.sent[self.path.partition("?")[0]] = len(content)
        destination.write(content)


@contextlib.contextmanager
def serving(folder):
    """Gives the server, whose `url` is the folder's and whose `sent` has each file's bytes."""
    handler = functools.partial(_Handler, directory=folder.parent)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        server.url, server.sent = f"http://127.0.0.1:{server.server_port}/{folder.name}/", {}
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


class Site(Lab):
    def __init__(self, page, url, is_guarded=True):
        """A guard turns the browser's cache off."""
        super().__init__(page, server=None)
        self.url, self.refused = url, []
        if is_guarded:
            page.context.route(
                lambda asked: urlsplit(asked).netloc != urlsplit(url).netloc, self._refuse
            )

    def _refuse(self, route):
        self.refused.append(route.request.url)
        route.abort()

    def visit(self, path=""):
        self.page.goto(self.url + f"lab/index.html?path={path}" * bool(path))
        self.page.wait_for_function("window.jupyterapp !== undefined")

    def execute(self, code):
        """In the open notebook's kernel. Gives all the text that it showed, and any error's."""
        return self.page.evaluate(RUN, code)
