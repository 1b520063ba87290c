"""The Graph tab on a small screen and on a projector, and by keyboard."""

import zipfile
from xml.etree import ElementTree

import pytest
from playwright.sync_api import expect

from .test_inspector import SQUARES, gradient, node

NETWORK = """%%tape
model = tf.keras.Sequential([tf.keras.layers.Dense(32, "relu"), tf.keras.layers.Dense(3)])
x = tf.random.normal([16, 8])
loss = tf.reduce_mean(tf.square(model(x)))"""
DOUBLING = "%%tape\nh = x = tf.Variable(1.0)\nfor t in range(9):\n    h = h * 2"
PRODUCT = "%%tape\na, b, unused = tf.Variable(3.0), tf.Variable(4.0), tf.Variable(0.5)\n"
PRODUCT += "y = a * b + tf.round(unused)"
SIZES = """root => [...root.querySelectorAll(".tl-node text")].map(
    text => parseFloat(getComputedStyle(text).fontSize) * text.getScreenCTM().a)"""


@pytest.fixture
def lab(reused_lab):
    return reused_lab


def download(lab, form, folder):
    with lab.page.expect_download() as started:
        lab.inspector().get_by_label("Download").select_option(form)
    started.value.save_as(path := folder / started.value.suggested_filename)
    return path


def test_a_network_can_be_read_and_stepped_without_scrolling(lab):
    lab.run(NETWORK)
    inspector = lab.inspector()
    expect(inspector.locator(".tl-node").first).to_be_visible()
    assert min(inspector.evaluate(SIZES)) >= 11
    inspector.get_by_label("First stage").click()
    for step in range(23):
        expect(inspector.locator(".tl-counter")).to_have_text(f"Stage {step + 1} of 23")
        for part in (".tl-node.tl-focus", ".tl-equation", ".tl-code-line.tl-lit", ".tl-stepper"):
            expect(inspector.locator(part).first).to_be_in_viewport(ratio=0.9)
        lab.page.keyboard.press("ArrowRight")


def test_a_step_inside_a_box_keeps_its_title_inside_the_node(lab):
    lab.run(NETWORK.replace("model", "the_model"))
    inspector = lab.inspector()
    inspector.get_by_label("First stage").click()
    overhang = """node => node.querySelector(".tl-node-title").getBoundingClientRect().right
        - node.querySelector(".tl-card:not(.tl-behind)").getBoundingClientRect().right"""
    for step in range(23):
        expect(inspector.locator(".tl-counter")).to_have_text(f"Stage {step + 1} of 23")
        assert inspector.locator(".tl-node.tl-focus").first.evaluate(overhang) < 0
        lab.page.keyboard.press("ArrowRight")


def test_a_loops_plot_and_its_round_menu_say_nothing_idle(lab):
    lab.run(f"{DOUBLING.replace('h = x', 'total = h = x')}\n    total = total + h")
    inspector = lab.inspector()
    expect(inspector.locator(".tl-plot .tl-caption")).to_contain_text("gradient at h")
    inspector.get_by_label("First stage").click()
    assert (
        inspector.get_by_label("Iteration", exact=True).evaluate("menu => menu.selectedIndex") == -1
    )
    inspector.get_by_label("Show the result").click()
    expect(inspector.get_by_label("Iteration", exact=True).locator(":checked")).to_have_text(
        "last iteration"
    )


def test_full_screen_has_large_type_and_arrow_keys(lab):
    lab.run(SQUARES)
    inspector = lab.inspector()
    inspector.get_by_label("Full screen").click()
    lab.page.wait_for_function(
        f"Math.min(...({SIZES})(document.fullscreenElement ?? document)) > 18"
    )
    lab.page.keyboard.press("ArrowRight")
    expect(inspector.locator(".tl-counter")).to_have_text("Stage 1 of 6")


def test_keys_stay_in_the_inspector(lab):
    lab.run(NETWORK)
    inspector, keys, downloads = lab.inspector(), lab.page.keyboard, []
    lab.page.on("download", lambda download: downloads.append(download))
    inspector.get_by_label("Download").press("ArrowDown")
    keys.press("Escape")
    inspector.locator('.tl-node[data-title^="dense"]').first.press("Enter")  # which redraws
    expect(inspector.locator(".tl-trail")).to_contain_text("Whole graph")
    for key in ("x", "d", "d", "ArrowRight"):
        keys.press(key)
    expect(inspector.locator(".tl-counter")).to_contain_text("Stage 1 of")
    expect(lab.page.locator(".jp-Cell")).to_have_count(2)
    assert downloads == []


def test_two_sources_take_round_and_typed_values_and_the_rest_is_marked(lab, tmp_path):
    lab.run(PRODUCT)
    inspector = lab.inspector()
    mark = inspector.locator(".tl-finding .tl-real-run")
    expect(mark).to_be_hidden()
    node(inspector, "a").click()
    inspector.get_by_label("What if a were").fill("2")
    expect(gradient(inspector, "b")).to_have_text("2")
    node(inspector, "b").click()
    inspector.get_by_label("b =").fill("123.5")
    expect(gradient(inspector, "a")).to_have_text("123.5")
    expect(gradient(inspector, "b")).to_have_text("2")
    expect(mark).to_be_visible()
    expect(inspector.locator(".tl-what-if-mark")).to_contain_text("what if")

    lab.theme("Dark")
    dot, page = (download(lab, form, tmp_path) for form in ("DOT", "HTML"))
    lab.theme("Light")
    assert "123.5" in dot.read_text(encoding="utf-8")
    assert 'bgcolor="#111111ff"' in dot.read_text(encoding="utf-8")
    lab.page.goto(page.as_uri())
    expect(gradient(lab.inspector(), "a")).to_have_text("123.5")
    expect(lab.inspector()).to_have_css("background-color", "rgb(17, 17, 17)")


def test_a_round_a_step_and_the_backward_pass_download(lab, tmp_path):
    lab.run(DOUBLING)
    inspector = lab.inspector()
    inspector.get_by_label("Iteration", exact=True).select_option("3")
    expect(gradient(inspector, "h = h * 2")).to_have_text("64")
    assert download(lab, "SVG", tmp_path).name == "tape-iteration-3.svg"
    inspector.get_by_label("Iteration", exact=True).select_option("")
    with zipfile.ZipFile(download(lab, "Backward pass, as SVG frames", tmp_path)) as frames:
        assert frames.namelist() == [f"backward-{i:02}.svg" for i in range(1, 11)]
        last = "".join(ElementTree.fromstring(frames.read("backward-10.svg")).itertext())
    assert "256 · 2 = 512" in last
    inspector.get_by_label("Previous stage").click()
    step = download(lab, "SVG", tmp_path)
    assert "256 · 2 = 512" in "".join(ElementTree.parse(step).getroot().itertext())


def test_a_block_of_a_large_heat_map_says_which_elements_it_covers(lab):
    lab.run(
        "%%tape --view gradients\nx = tf.Variable(np.arange(1600.0).reshape(40, 40))\ny = x * 1"
    )
    lab.inspector().locator(".tl-row .tl-heat rect").nth(15).hover()
    expect(lab.inspector().locator(".tl-tip")).to_contain_text("of [3, 3] to [5, 5]: 205")


def test_gradient_flow_has_a_bar_for_each_layer_on_a_log_scale(lab):
    chain = "Ws, h = [tf.Variable([[size]]) for size in (100.0, 1.0, 0.01)], tf.ones([1, 1])"
    lab.run(SQUARES, f"%%tape\n{chain}\nfor W in Ws:\n    h = h @ W")
    inspector = lab.inspector(1)
    inspector.get_by_role("tab", name="Gradient flow").click()
    expect(inspector.locator(".tl-flow tbody th")).to_have_text(["Ws[2]", "Ws[1]", "Ws[0]"])
    expect(inspector.locator(".tl-flow td:nth-child(3)")).to_have_text(["100", "1", "0.01"])
    a, b, c = (bar.bounding_box() for bar in inspector.locator(".tl-flow-bar").all())
    assert a["width"] - b["width"] == pytest.approx(b["width"] - c["width"], abs=1)
    tick = inspector.locator(".tl-flow-tick").get_by_text("1", exact=True).bounding_box()
    assert tick["x"] + tick["width"] / 2 == pytest.approx(b["x"] + b["width"], abs=1)
    expect(lab.inspector(0).get_by_role("tab")).to_have_count(3)
