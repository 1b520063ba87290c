"""The whole product, end to end, as it is installed."""

import re
import subprocess

from playwright.sync_api import expect

from support.lab import ENV


def test_the_extension_is_listed_as_ok():
    command = [ENV / "bin" / "jupyter-labextension", "list"]
    listed = subprocess.run(command, capture_output=True, text=True, check=True)
    assert re.search(r"tapelab v[\d.]+ .*enabled.*OK", listed.stdout + listed.stderr)


def test_the_first_lesson(lab):
    folder = lab.server.root / "course"
    subprocess.run([ENV / "bin" / "tapelab", "copy", folder], check=True)
    lab.open("course/01-a-first-tape.ipynb")
    lab.command("notebook:clear-all-cell-outputs")
    expect(lab.page.locator(".tl-inspector")).to_have_count(0)
    lab.run_all()

    inspector = lab.inspector(1)
    expect(inspector.locator('.tl-node[data-title="x"] .tl-gradient')).to_contain_text("108")
    inspector.get_by_role("tab", name="Persistence").click()
    plain, lasting = (inspector.locator(f'[data-persistent="{p}"]') for p in ("false", "true"))
    expect(plain.locator(".tl-error")).to_contain_text("RuntimeError")
    expect(lasting.locator(".tl-result")).to_have_text(["x: 108", "x: 108"])
    expect(lasting.locator(".tl-error")).to_have_count(0)
    lab.page.evaluate("jupyterapp.shell.activateById('tapelab-sidebar')")
    expect(lab.page.locator('#tapelab-sidebar [data-name="x"]')).to_be_visible()
