"""What a teacher sets up: a handout with no network, and the JupyterHub recipe of the docs."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from playwright.sync_api import expect

from support.lab import ENV, QUIET, Lab, free_port, wait_for, write_json
from tapelab.course._files import lessons

ROOT = Path(__file__).parents[2]
# All that the test adds to the recipe: everyone may log in, and runs as the test's own user.
HUB = """
c.JupyterHub.bind_url = "http://127.0.0.1:{0}"
c.JupyterHub.hub_bind_url = "http://127.0.0.1:{1}"
c.ConfigurableHTTPProxy.api_url = "http://127.0.0.1:{2}"
c.JupyterHub.authenticator_class, c.Authenticator.allow_all = "dummy", True
c.JupyterHub.spawner_class = "simple"
c.SimpleLocalProcessSpawner.home_dir_template = {home!r}
c.Spawner.args = ["--allow-root", "--LabApp.expose_app_in_browser=True"]
c.Spawner.http_timeout = 120
"""


def test_a_handout_shows_its_formulas_with_no_network(page, tmp_path):
    shutil.copy(lessons()[0], tmp_path / "lesson.ipynb")
    subprocess.run([ENV / "bin" / "tapelab", "export", tmp_path], check=True)
    asked = []
    page.route(re.compile("^http"), lambda route: (asked.append(route.request.url), route.abort()))
    page.goto((tmp_path / "lesson.html").as_uri())
    expect(page.locator("mjx-container svg")).to_have_count(3)
    expect(page.locator("body")).not_to_contain_text("$z = x^4$")
    assert asked == []


@pytest.fixture
def hub(tmp_path):
    guide = (ROOT / "docs" / "teaching.md").read_text(encoding="utf-8")
    recipe = re.search(r"(?s)# jupyterhub_config\.py\n(.*?)```", guide)[1]
    ports, home = [free_port() for _ in range(3)], tmp_path / "home"
    (tmp_path / "jupyterhub_config.py").write_text(recipe + HUB.format(*ports, home=str(home)))
    for name, settings in QUIET.items():
        write_json(home / f".jupyter/lab/user-settings/{name}.jupyterlab-settings", settings)
    path = os.pathsep.join([str(ENV / "bin"), str(ROOT / "node_modules/.bin"), os.environ["PATH"]])
    with (
        (tmp_path / "hub.log").open("w") as log,
        subprocess.Popen(
            [ENV / "bin" / "jupyterhub"],
            cwd=tmp_path,
            env=os.environ | {"PATH": path},
            stderr=log,
            stdout=log,
        ) as process,
    ):
        try:
            wait_for(f"http://127.0.0.1:{ports[0]}/hub/health", process, tmp_path / "hub.log")
            yield f"http://127.0.0.1:{ports[0]}/"
        finally:
            process.terminate()


def test_a_student_who_logs_in_to_the_hub_is_in_lesson_1(hub, page, tmp_path):
    page.goto(hub)
    page.get_by_label("Username").fill("ada")
    page.get_by_role("button", name="Sign in").click()
    expect(page.get_by_role("heading", name="1. A first tape")).to_be_visible(timeout=180_000)
    lab = Lab(page, server=None)
    lab.wait_until_idle()
    lab.run_all()
    expect(lab.inspector(1).locator('.tl-node[data-title="x"]')).to_contain_text("108")
    page.evaluate("jupyterapp.shell.activateById('tapelab-sidebar')")
    expect(page.locator('#tapelab-sidebar [data-name="x"]')).to_be_visible()
    assert len(list((tmp_path / "home" / "tapelab-course").glob("*.ipynb"))) == len(lessons())
