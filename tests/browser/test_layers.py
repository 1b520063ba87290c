"""Models in the Graph and Gradients tabs of a saved page: whole, legible and quick by keyboard."""

import pytest
from playwright.sync_api import expect

from support.axe import violations
from support.shell import MIME_TYPE
from tapelab.render.pages import offline_page

from .test_laptop import SIZES

NOTEBOOKS_WIDTH = 915  # of an output in JupyterLab, on a 1366 × 768 screen
DATA = 'x = np.random.default_rng(0).normal(size=(64, 8)).astype("float32")\n'
FIT = f"""{DATA}
hidden = [tf.keras.layers.Dense(16, "sigmoid", name=f"d{{{{i}}}}") for i in range({{}})]
model = tf.keras.Sequential([*hidden, tf.keras.layers.Dense(1, name="out")])
model.compile("sgd", "mse")
model.fit(x, x[:, :1], epochs=2, verbose=0)"""
PLAIN = f"""{DATA}
W1, b1 = tf.Variable(tf.random.normal([8, 16])), tf.Variable(tf.zeros([16]))
W2, b2 = tf.Variable(tf.random.normal([16, 1])), tf.Variable(tf.zeros([1]))
inputs, targets = tf.constant(x), tf.constant(x[:, :1])
with tf.GradientTape() as tape:
    z = tf.matmul(inputs, W1) + b1
    hidden = tf.nn.relu(z)
    predicted = tf.matmul(hidden, W2) + b2
    loss = tf.reduce_mean(tf.square(predicted - targets))
grads = tape.gradient(loss, [W1, b1, W2, b2])"""
CUT_OFF = """([frame, parts]) => {
    const outer = document.querySelector(frame).getBoundingClientRect();
    return [...document.querySelectorAll(parts)].filter((part) => {
        const { left, right, top, bottom } = part.getBoundingClientRect();
        const sideways = Math.max(outer.left - left, right - outer.right);
        return Math.max(sideways, outer.top - top, bottom - outer.bottom) > 1;
    }).map((part) => part.textContent);
}"""


@pytest.fixture
def show(shell, page, tmp_path):
    def show(cell, view="graph", is_dark=False):
        shell.tape(cell, f"--view {view} --experiments 0")
        data = shell.bundle[MIME_TYPE] | {"opening": {"isDark": is_dark}}
        (tmp_path / "a.html").write_text(offline_page(data), encoding="utf-8")
        page.goto((tmp_path / "a.html").as_uri())
        page.add_style_tag(content=f"body {{ max-width: {NOTEBOOKS_WIDTH}px }}")
        return page.locator(".tl-inspector")

    return show


def expect_it_whole(inspector, smallest):
    inspector.page.wait_for_function(f"!({CUT_OFF})(['.tl-canvas', '.tl-node']).length")
    assert min(inspector.evaluate(SIZES)) >= smallest


@pytest.mark.parametrize(
    ("cell", "smallest"),
    [(FIT.format(1), 12), (FIT.format(10), 11), (PLAIN, 10)],
    ids=["two layers", "eleven layers", "plain variables"],
)
def test_a_network_is_whole_and_legible_inline_and_in_full_screen(show, page, cell, smallest):
    inspector = show(cell)
    expect_it_whole(inspector, smallest)
    inspector.get_by_label("Full screen").click()
    page.wait_for_function("document.querySelector('.tl-canvas').clientWidth > 1300")
    expect_it_whole(inspector, smallest - 1)
    for part in (".tl-canvas", ".tl-toolbar"):
        expect(inspector.locator(part)).to_be_in_viewport(ratio=0.99)


def test_every_examined_step_opens_to_its_ops_though_it_is_stored_compressed(shell, show):
    inspector = show(FIT.format(10))
    scenes = shell.bundle[MIME_TYPE]["scenes"]
    other = next(i for i, scene in enumerate(scenes) if "compressed" in scene)
    inspector.locator(".tl-picker").select_option(str(other))
    inspector.locator('.tl-node[data-title="d7"]').click()
    expect(inspector.locator('.tl-node[data-title="hidden[7].kernel"]')).to_be_visible()
    expect_it_whole(inspector, 10)


def test_the_graph_is_one_tab_stop_with_keys_inside(show, page):
    inspector, keys = show(FIT.format(10)), page.keyboard
    focused = inspector.locator(".tl-node:focus")
    inspector.get_by_role("button", name="Practice").focus()
    for key in ("Tab", "ArrowDown", "ArrowDown", "ArrowDown"):
        keys.press(key)
    expect(focused).to_have_attribute("data-title", "d1")
    expect(focused).to_have_accessible_name(
        focused.evaluate(
            "node => [...node.querySelectorAll('text')].map(x => x.textContent).join(' ')"
        ).replace(" + ", " ")
    )
    keys.press("Enter")
    expect(inspector.locator(".tl-trail")).to_have_text("Whole graphd1")
    expect(focused).to_have_count(1)
    keys.press("Backspace")
    expect(focused).to_have_attribute("data-title", "d1")
    width = focused.bounding_box()["width"]
    keys.press("+")
    assert focused.bounding_box()["width"] == pytest.approx(1.25 * width, rel=0.01)
    keys.press("Tab")
    expect(inspector.get_by_label("Play")).to_be_focused()


def test_a_layers_norm_appears_once_the_backward_pass_is_through_it(shell, show):
    inspector = show(FIT.format(1))
    slider, last = inspector.get_by_label("Stage", exact=True), len(shell.scene["content"]["steps"])
    for stage, count in [(0, 0), (last - 2, 1), (last - 1, 2)]:
        slider.fill(str(stage))
        expect(inspector.locator(".tl-node .tl-gradient:visible")).to_have_count(count)


def test_the_node_of_a_stage_stays_in_sight_in_a_frame_that_has_grown(show, page):
    inspector = show(FIT.format(25))
    expect_it_whole(inspector, 10)
    page.set_viewport_size({"width": 1366, "height": 640})
    inspector.get_by_label("First stage").click()
    for _ in range(3):
        for part in (".tl-node.tl-focus", ".tl-equation"):
            expect(inspector.locator(part)).to_be_in_viewport(ratio=0.9)
        page.keyboard.press("ArrowRight")


def test_a_long_table_of_contributions_is_whole_and_moves_no_button(show, page):
    uses = " + ".join(f"tf.reduce_sum(data * {k} / weights)" for k in range(1, 13))
    inspector = show(f"weights, data = tf.Variable([1.1, 2.2, 3.3]), tf.ones(3) / 7\ny = {uses}")
    below_the_graph = "bar => bar.getBoundingClientRect().top + scrollY"
    before = inspector.locator(".tl-toolbar").evaluate(below_the_graph)
    inspector.get_by_label("Previous stage").click()
    expect(inspector.locator(".tl-terms tbody tr")).to_have_count(12)
    assert page.evaluate(CUT_OFF, [".tl-explanation", ".tl-terms td"]) == []
    assert page.evaluate(CUT_OFF, [".tl-inspector", ".tl-terms td"]) == []
    assert inspector.locator(".tl-toolbar").evaluate(below_the_graph) == before


def test_a_finding_is_said_under_one_row_and_each_size_is_labelled(show, page):
    inspector = show(PLAIN.replace("tf.nn.relu(z)", "tf.round(z)"), "gradients")
    expect(inspector.locator(".tl-remarks")).to_have_count(1)
    expect(inspector.locator(".tl-row-sign")).to_have_count(2)
    sizes = inspector.locator('.tl-row[data-name="W2"] .tl-gradient .tl-scale')
    expect(sizes).to_contain_text(["range ", "norm "])
    expect(inspector.locator('.tl-row [tabindex="0"]')).to_have_count(1)
    inspector.get_by_role("button", name="W1", exact=True).press("ArrowDown")
    expect(inspector.get_by_role("button", name="b1", exact=True)).to_be_focused()


@pytest.mark.parametrize("is_dark", [False, True])
def test_both_tabs_pass_axe(show, is_dark):
    inspector = show(FIT.format(1), is_dark=is_dark)
    found = violations(inspector)
    inspector.locator('.tl-node[data-title="d0"]').click()
    inspector.locator('.tl-node[data-title$="kernel"]').click()
    found += violations(inspector)
    inspector.get_by_label("Previous stage").click()
    found += violations(inspector)
    inspector.get_by_role("tab", name="Gradients").click()
    assert found + violations(inspector) == []
