"""An output's own HTML, in stand-ins for Colab's frames and VS Code's page."""

from contextlib import closing
from html import escape

import pytest
from playwright.sync_api import expect

from support.kernel import Kernel
from support.lab import SETUP, Lab, Server

from .test_inspector import SQUARES, ask_what_if, gradient, node

MARKUP = "%%tape\nnames = {'</script><img src=x>': tf.Variable(2.0)}\ny = sum(names.values()) ** 3"
COLAB = """<script>google = {colab: {kernel: {
    invokeFunction: (name, [question]) => callKernel(name, question)}}}</script>"""
# VS Code sets an output's innerHTML, which runs no script, and then makes each script again.
AS_VS_CODE_DOES = """html => {
    const output = document.body.appendChild(document.createElement("div"));
    output.innerHTML = html;
    for (const script of output.querySelectorAll("script")) {
        const again = Object.assign(document.createElement("script"), {text: script.text});
        output.appendChild(again).remove();
    }
}"""


@pytest.fixture(scope="module")
def colab():
    with closing(Kernel("colab")) as kernel:
        kernel.run(SETUP)
        yield kernel


def html_of(kernel, cell):
    return kernel.run(cell)[0]["data"]["text/html"]


def in_a_sandbox(page, html, allowed="allow-scripts"):
    frame = f'<iframe sandbox="{allowed}" width="1200" height="700" srcdoc="{escape(html)}">'
    page.set_content(f"{frame}</iframe>")
    return page.frame_locator("iframe")


def expect_it_steps(inspector, answer):
    inspector.get_by_label("Previous stage").click()
    expect(inspector.locator(".tl-equation")).to_contain_text(answer)
    inspector.get_by_label("Show the result").click()


def test_it_steps_in_a_sandboxed_frame_with_no_kernel(page, colab):
    inspector = in_a_sandbox(page, html_of(colab, SQUARES)).locator(".tl-inspector")
    expect_it_steps(inspector, "108")
    node(inspector, "x").click()
    inspector.get_by_label("What if x were").fill("1.5")
    expect(inspector.locator(".tl-banner")).to_contain_text("Run the cell again")


def test_without_scripts_the_picture_and_the_gradients_stay(page, colab):
    frame = in_a_sandbox(page, html_of(colab, SQUARES), allowed="")
    expect(frame.get_by_alt_text("The recorded graph")).to_be_visible()
    expect(frame.get_by_role("cell", name="108")).to_be_visible()


def test_what_if_goes_through_colabs_callback(page, colab):
    page.expose_function("callKernel", colab.call_from_colab)
    page.set_content(COLAB + html_of(colab, SQUARES))
    ask_what_if(page.locator(".tl-inspector"))


def test_outputs_that_share_a_dark_page_are_each_drawn_once(page, colab):
    page.set_content('<body class="vscode-dark"></body>')
    for cell in (SQUARES, MARKUP):
        page.evaluate(AS_VS_CODE_DOES, html_of(colab, cell))
    first, second = page.locator(".tl-inspector").all()
    expect(gradient(first, "x")).to_have_text("108")
    expect(first).to_have_css("background-color", "rgb(30, 30, 30)")
    expect_it_steps(second, "12")
    expect(page.locator("img")).to_have_count(0)


def test_what_if_goes_through_the_unseen_widget(page, tmp_path):
    """JupyterLab without the extension has one page for all outputs, as VS Code has."""
    server = Server(tmp_path, disabled=["tapelab"])
    try:
        lab = Lab(page, server)
        pretend = "from tapelab.jupyter import outputs\noutputs.front_end = lambda _: 'vscode'"
        lab.run(pretend, SQUARES)
        expect(page.locator(".tl-embedded .tl-inspector")).to_have_count(1)
        inspector = lab.inspector()
        node(inspector, "x").click()
        slider = inspector.get_by_label("What if x were")
        for attempt in range(100):  # the widget takes a moment to load, and shows nothing
            slider.fill(str(1 + attempt % 2))
            page.wait_for_timeout(300)
            if gradient(inspector, "x").text_content() != "108":
                break
        slider.fill("1.5")
        expect(gradient(inspector, "x")).to_have_text("13.5")
    finally:
        server.stop()
