"""A student's first minutes: type `tapelab`, run the first lesson, do an exercise."""

import os
import re
import subprocess

import pytest
from playwright.sync_api import expect

from support.lab import ENV, QUIET, Lab, write_json


@pytest.fixture
def address(tmp_path):
    """What `tapelab` prints for the browser, when it is started in an empty folder."""
    for name, settings in QUIET.items():
        write_json(tmp_path / f"CONFIG/lab/user-settings/{name}.jupyterlab-settings", settings)
    private = {f"JUPYTER_{k}_DIR": str(tmp_path / k) for k in ("CONFIG", "DATA", "RUNTIME")}
    private["IPYTHONDIR"] = str(tmp_path / "ipython")
    options = ["--no-browser", "--port", "0"]  # as root too, as in a container
    with subprocess.Popen(
        [ENV / "bin" / "tapelab", *options, "--LabApp.expose_app_in_browser=True"],
        cwd=tmp_path,
        env=os.environ | private,
        stderr=subprocess.PIPE,
        text=True,
    ) as command:
        try:
            found = (re.search(r"http://127\.0\.0\.1:\S+", line) for line in command.stderr)
            yield next(filter(None, found))[0]
        finally:
            command.terminate()
            command.communicate(timeout=60)


def test_tapelab_opens_the_first_lesson_in_a_copy(address, page, tmp_path):
    assert (
        "token=" in address
        and page.request.get(address.split("lab")[0] + "api/contents").status == 403
    )
    lab = Lab(page, server=None)
    page.goto(address)
    expect(page.get_by_role("heading", name="1. A first tape")).to_be_visible()
    expect(page.locator(".tl-inspector")).to_have_count(0)  # nothing is given away
    lab.wait_until_idle()
    lab.run_all()
    expect(lab.inspector()).to_contain_text("0 of 4 done")
    expect(lab.inspector(1)).to_contain_text("108")

    cell = page.locator(".jp-CodeCell", has_text='check("by_hand"')
    expect(cell).to_contain_text("Not attempted.")
    solution = page.locator("details", has_text="dq_da")
    expect(solution.locator("pre")).to_be_hidden()
    solution.locator("summary").click()
    cell.locator(".cm-content").click()
    cell.locator(".cm-content").fill(
        f'{solution.locator("pre").inner_text()}\ncheck("by_hand", dq_dp, dq_da)'
    )
    lab.command("notebook:run-cell")
    expect(cell).to_contain_text("Correct.")

    # It saves by itself, long before JupyterLab's two minutes.
    is_saved = "!jupyterapp.shell.currentWidget.context.model.dirty"
    page.wait_for_function(is_saved, timeout=60_000)
    saved = tmp_path / "tapelab-course" / "01-a-first-tape.ipynb"
    assert "Correct." in saved.read_text(encoding="utf-8")
