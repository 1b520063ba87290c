"""Saved notebooks: reopened, without a kernel, untrusted, edited by hand, and exported."""

import copy
import shutil
from pathlib import Path

import nbformat
import pytest
from nbconvert import HTMLExporter
from playwright.sync_api import expect

from tapelab.render.view import MIME_TYPE

# Saved by JupyterLab when the format was version 1. It must never be regenerated.
FORMAT_1 = Path(__file__).with_name("format-1.ipynb")
MARKUP = '"><img src=x onerror="window.ran=1"><script>window.ran=1</script>'


@pytest.fixture
def lab(reused_lab):
    return reused_lab


def views(notebook):
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    return [output.data[MIME_TYPE] for output in outputs if MIME_TYPE in output.get("data", {})]


def open_without_kernel(lab, name):
    lab.visit()
    no_kernel = {"shouldStart": False, "canStart": False}
    lab.command("docmanager:open", {"path": name, "kernelPreference": no_kernel})


def expect_it_steps(lab):
    inspector = lab.inspector()
    inspector.get_by_label("Previous stage").click()
    expect(inspector.locator(".tl-equation")).to_contain_text("= 108")
    expect(lab.page.get_by_text("model not found")).to_have_count(0)


def write_outputs(lab, name, datas):
    outputs = [nbformat.v4.new_output("display_data", {MIME_TYPE: data}) for data in datas]
    cells = [nbformat.v4.new_code_cell("", outputs=[output]) for output in outputs]
    nbformat.write(nbformat.v4.new_notebook(cells=cells), lab.server.root / name)
    open_without_kernel(lab, name)
    expect(lab.page.locator(".tl-inspector")).to_have_count(len(datas))


@pytest.mark.parametrize("front_end", ["lab", "notebook7"])
def test_saved_and_reopened_with_a_fresh_kernel(request, front_end):
    lab = request.getfixturevalue(front_end)
    lab.run("%%tape\nx = tf.Variable(3.0)\ny = x * x\nz = y * y", name="saved.ipynb")
    expect_it_steps(lab)
    lab.command("docmanager:save")
    saved = (lab.server.root / "saved.ipynb").read_text(encoding="utf-8")
    assert "text/html" in saved and "widget-view" not in saved  # VS Code would pick a dead widget
    lab.page.goto("about:blank")
    lab.server.end_sessions()
    lab.open("saved.ipynb")
    expect_it_steps(lab)
    lab.inspector().locator(".tl-node").first.click()
    lab.inspector().get_by_label("What if x were").fill("1.5")
    expect(lab.inspector().locator(".tl-banner")).to_contain_text("Run the cell again")


def test_format_1_opens_whole_untrusted_and_without_a_kernel(lab):
    shutil.copy(FORMAT_1, lab.server.root)
    open_without_kernel(lab, FORMAT_1.name)
    expect_it_steps(lab)
    assert not lab.page.evaluate(
        "jupyterapp.shell.currentWidget.content.model.cells.get(1).trusted"
    )
    for i, view in enumerate(views(nbformat.read(FORMAT_1, 4))):
        inspector, scene = lab.inspector(i), view["scenes"][view["selected"]]
        content = scene["content"]
        expect(inspector.locator(".tl-finding")).to_have_count(len(view["findings"]))
        expect(inspector.locator(".tl-loop")).to_have_count(len(view["loops"]))
        expect(inspector.locator(".tl-node")).to_have_count(len(scene["pictures"][0]["nodes"]))
        expect(inspector.locator(".tl-row")).to_have_count(len(content["rows"]))
        expect(inspector.locator(".tl-tape")).to_have_count(2)
        inspector.get_by_role("tab", name="Graph").click()
        inspector.get_by_label("Stage", exact=True).fill(str(len(content["steps"]) - 1))
        expect(inspector.locator(".tl-equation")).to_contain_text(
            content["steps"][-1]["equation"][-1]
        )


def test_untrusted_in_notebook_7(notebook7):
    shutil.copy(FORMAT_1, notebook7.server.root)
    notebook7.open(FORMAT_1.name)
    expect_it_steps(notebook7)


def with_markup(data, also_numbers):
    if isinstance(data, dict):
        kept = ("version", "tab")
        return {
            k: v
            if k in kept
            else with_markup(
                v,
                also_numbers
                and k in ("scenes", "pictures", "nodes", "arrows", "box", "path", "size"),
            )
            for k, v in data.items()
        }
    if isinstance(data, list):
        return [with_markup(item, also_numbers) for item in data]
    return MARKUP if isinstance(data, str) or also_numbers else data


def test_nothing_in_an_edited_notebook_is_run(lab):
    originals = views(nbformat.read(FORMAT_1, 4))
    write_outputs(
        lab, "edited.ipynb", [with_markup(v, b) for b in (False, True) for v in originals]
    )
    lab.inspector().get_by_label("Previous stage").click()
    expect(lab.inspector().locator(".tl-equation")).to_contain_text(MARKUP)
    expect(lab.page.locator(".tl-inspector :is(img, script)")).to_have_count(0)
    assert lab.page.evaluate("window.ran") is None


def test_malformed_or_newer_data_gets_a_plain_message(lab):
    good = views(nbformat.read(FORMAT_1, 4))[0]
    no_values = copy.deepcopy(good)
    no_values["scenes"][0]["content"]["values"] = {}
    broken = [{}, "text", {"version": 1}, {**good, "selected": 9}, no_values]
    write_outputs(lab, "broken.ipynb", [{**good, "version": 2}, *broken])
    expect(lab.inspector()).to_contain_text("saved by a newer tapelab")
    expect(lab.page.get_by_text("tapelab cannot read the data")).to_have_count(len(broken))


def test_nbconvert_shows_the_picture_and_the_gradients(page):
    html, _ = HTMLExporter(template_name="basic").from_filename(str(FORMAT_1))
    page.set_content(html)
    picture = page.get_by_alt_text("The recorded graph").first
    expect(picture).to_be_visible()
    assert picture.evaluate("image => image.naturalWidth") > 200
    expect(page.get_by_role("cell", name="108")).to_be_visible()
