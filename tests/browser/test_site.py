"""`tapelab site`: the course with no server and nothing installed."""

import json
import re
import subprocess
from pathlib import Path

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_notebook
from playwright.sync_api import expect

from support.lab import ENV, QUIET, SETUP
from support.shell import programs_in
from support.site import PYODIDE, Site, serving
from tapelab.course._files import lessons, read

CHECKS = """from tapelab.course import exercise, expect
check_twelve = exercise()(lambda number: expect(number, 12))"""
UNWATCHED = """%%tape
w, c = tf.Variable(2.0), tf.constant(5.0)
with tf.GradientTape() as tape:
    y = w * w * c
grads = tape.gradient(y, [w, c])"""
ENDLESS = """%%tape
w = tf.Variable(2.0)
while True:
    with tf.GradientTape() as tape:
        loss = w * w
    w.assign_sub(2 * tape.gradient(loss, w))"""
DENSE = """%%tape
xs = [tf.Variable(1.0)]
""" + "".join(f"v{i} = tf.add_n(xs); xs.append(v{i})\n" for i in range(28))
# The tests' Pyodide has no matplotlib, and none has TensorFlow.
NOT_COMPARED = re.compile(r"plt|draw\(|real\.")
AFRESH = "%unload_ext tapelab\n%reset -f\n__import__('tapelab').tf.keras.backend.clear_session()"
BOOKS = Path(__file__).parents[1] / "against_keras" / "books.txt"


def built(folder, *options):
    command = [ENV / "bin" / "tapelab", "site", folder, "--pyodide", PYODIDE, *options]
    subprocess.run(command, check=True)
    # Only so that the test can see every cell.
    config = json.loads((folder / "jupyter-lite.json").read_text())
    settings = {name.replace("-extension/", "-extension:"): s for name, s in QUIET.items()}
    config["jupyter-config-data"]["settingsOverrides"] |= settings
    (folder / "jupyter-lite.json").write_text(json.dumps(config))
    return serving(folder)


@pytest.fixture(scope="module")
def course(tmp_path_factory):
    with built(tmp_path_factory.mktemp("www") / "deep-learning") as server:
        yield server.url


def test_one_link_opens_lesson_1_and_an_answer_survives_a_reload(course, page):
    site = Site(page, course)
    page.add_init_script("StorageManager.prototype.persist = () => { window.askedToKeep = true }")
    site.open("")
    expect(page.get_by_role("heading", name="1. A first tape")).to_be_visible()
    assert page.evaluate("window.askedToKeep")
    site.run_all()
    inspector = site.inspector(1)
    expect(inspector.locator('.tl-node[data-title="x"] .tl-gradient')).to_contain_text("108")
    page.evaluate("jupyterapp.shell.activateById('tapelab-sidebar')")
    expect(page.locator('#tapelab-sidebar [data-name="x"]')).to_contain_text("108")
    inspector.get_by_role("tab", name="Persistence").click()
    expect(inspector.locator('[data-persistent="false"]')).to_contain_text("RuntimeError")

    cell = page.locator(".jp-CodeCell", has_text='check("by_hand"')
    cell.locator(".cm-content").click()
    cell.locator(".cm-content").fill('dq_dp, dq_da = 2, 7\ncheck("by_hand", dq_dp, dq_da)')
    site.command("notebook:run-cell")
    expect(cell).to_contain_text("Correct.")
    page.wait_for_function("!jupyterapp.shell.currentWidget.context.model.dirty")  # by itself
    page.reload()
    expect(cell).to_contain_text("dq_dp, dq_da = 2, 7")
    expect(site.inspector(1)).to_contain_text("108")
    assert site.refused == []


def test_a_cell_that_awaits_is_shown_once_and_reaches_the_sidebar(course, page):
    site, pause = Site(page, course), "import asyncio\nawait asyncio.sleep(0.01)"
    site.open("")
    site.execute(SETUP)
    plain, _ = site.execute(UNWATCHED)
    assert "20" in plain and site.execute(f"{UNWATCHED}\n{pause}") == [plain, None]
    assert site.execute(f"{UNWATCHED}\n{pause}\n1 / 0") == [plain, "division by zero"]
    assert site.execute("print(1)") == ["1\n", None]
    page.evaluate("jupyterapp.shell.activateById('tapelab-sidebar')")
    expect(page.locator('#tapelab-sidebar [data-name="w"]')).to_contain_text("20")
    site.execute(f"{pause}\nw.assign(77.0)")
    expect(page.locator('#tapelab-sidebar [data-name="w"]')).to_contain_text("77")


def test_an_endless_loop_shows_its_curves(course, page):
    site = Site(page, course)
    site.open("")
    site.execute(SETUP)
    page.evaluate(
        """(source) => {
            const { content } = jupyterapp.shell.currentWidget;
            content.model.sharedModel.insertCell(0, { cell_type: "code", source });
            content.activeCellIndex = 0;
            void jupyterapp.commands.execute("notebook:run-cell");
        }""",
        ENDLESS,
    )
    progress = page.get_by_role("region", name="Training so far")
    expect(progress).to_contain_text("The loss became")
    expect(progress.get_by_role("img", name="loss, by step")).to_be_visible()


def test_the_course_and_the_books_run_in_the_browser_as_they_do_in_jupyterlab(course, page):
    def uncounted(text):
        return re.sub(r"cell \[\d+\]", "cell", text)

    site, shown, wanted = Site(page, course), {}, {}
    site.open("")
    for lesson in lessons():
        site.execute(AFRESH)
        for cell in (cell for cell in read(lesson).cells if cell.cell_type == "code"):
            text, error = site.execute(cell.source)
            if not NOT_COMPARED.search(cell.source):
                parts = [
                    o.get("text") or o.get("data", {}).get("text/plain", "") for o in cell.outputs
                ]
                raised = next((o.evalue for o in cell.outputs if "evalue" in o), None)
                shown[cell.source] = uncounted(text), error
                wanted[cell.source] = uncounted("".join(parts)), raised
    assert len(wanted) > 150
    assert {code: got for code, got in shown.items() if got != wanted[code]} == {}

    site.execute(f"{SETUP}\nkeras, layers = tf.keras, tf.keras.layers")
    for title, program in programs_in(BOOKS).items():
        text, error = site.execute(f"%%tape\nkeras.utils.set_random_seed(0)\n{program}")
        assert error is None and "Problem" not in text and "tapelab:" not in text, title


def test_a_teachers_own_notebook(page, tmp_path):
    cells = SETUP, UNWATCHED, DENSE, "from checks import check_twelve\ncheck_twelve(12)"
    solution = new_code_cell("the_secret = 1", metadata={"tags": ["solution"]})
    nbformat.write(
        new_notebook(cells=[*map(new_code_cell, cells), solution]), tmp_path / "週 1.ipynb"
    )
    (tmp_path / "checks.py").write_text(CHECKS)
    with built(tmp_path / "site", "--notebooks", tmp_path / "週 1.ipynb") as server:
        site = Site(page, server.url)
        site.open("")
        site.run_all()
        inspector = site.inspector()
        expect(inspector).to_contain_text("tape.watch(c)")
        inspector.locator('.tl-node[data-title="w"]').click()
        inspector.get_by_role("spinbutton").fill("3")
        page.keyboard.press("Enter")
        expect(inspector.locator('.tl-node[data-title="w"] .tl-gradient')).to_contain_text("30")
        inspector.get_by_role("tab", name="Gradients").click()
        expect(inspector.get_by_role("row").last).to_contain_text("None")
        expect(site.inspector(1)).to_contain_text("would take a browser too long")
        expect(page.locator(".jp-Notebook")).to_contain_text("Correct.")
        expect(page.locator(".jp-Notebook")).not_to_contain_text("the_secret")
        assert site.refused == []
