import os
from contextlib import closing

import pytest
from playwright.sync_api import expect, sync_playwright

from support.lab import Lab, ReusedLab, Server, launch_chromium, launch_firefox

PATIENCE = 60_000
BROWSERS = {"chromium": launch_chromium, "firefox": launch_firefox}
# A stored notebook is data for test_saved.py. nbval would take it for a lesson.
collect_ignore_glob = ["format-*.ipynb"]


@pytest.fixture(scope="package")
def browser():
    expect.set_options(timeout=PATIENCE)
    with sync_playwright() as playwright:
        launched = BROWSERS[os.environ.get("TAPELAB_BROWSER", "chromium")](playwright)
        yield launched
        launched.close()


def new_context(browser):
    context = browser.new_context(viewport={"width": 1366, "height": 768})
    context.set_default_timeout(PATIENCE)
    return closing(context)


@pytest.fixture
def page(browser):
    with new_context(browser) as context:
        yield context.new_page()


@pytest.fixture(scope="package")
def server(tmp_path_factory):
    server = Server(tmp_path_factory.mktemp("lab"))
    yield server
    server.stop()


@pytest.fixture(scope="package")
def notebook_server(tmp_path_factory):
    """Notebook 7, under a base URL as on JupyterHub."""
    server = Server(tmp_path_factory.mktemp("notebook"), "notebook", base_url="/user/student/")
    yield server
    server.stop()


@pytest.fixture
def lab(page, server):
    yield Lab(page, server)
    server.end_sessions()


@pytest.fixture(scope="module")
def modules_tab(browser, server):
    with new_context(browser) as context:
        yield ReusedLab(context.new_page(), server)


@pytest.fixture
def reused_lab(modules_tab):
    """For tests of a cell's output, which need a new kernel but not a new JupyterLab."""
    yield modules_tab
    modules_tab.clear()


@pytest.fixture
def notebook7(page, notebook_server):
    yield Lab(page, notebook_server)
    notebook_server.end_sessions()
