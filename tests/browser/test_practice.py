"""Practice, played as a student plays it: from saved HTML, in Colab's output and in JupyterLab."""

import json
from contextlib import closing

import nbformat
import pytest
from playwright.sync_api import expect

from support.axe import violations
from support.kernel import Kernel
from support.lab import SETUP
from tapelab.render.pages import offline_page
from tapelab.render.view import MIME_TYPE

from .test_elsewhere import COLAB, html_of, in_a_sandbox
from .test_saved import FORMAT_1, MARKUP, views

SQUARES = "x = tf.Variable(7.0)\ny = x * x\nz = y * y"  # the gradients are 1, 98 and 1372
TWO_PATHS = "x = tf.Variable(3.0)\na = x * 5\nb = x ** 2\nz = a * b"
BROADCAST = """column = tf.Variable([[1.0], [2.0]])
row = tf.Variable([10.0, 20.0, 30.0])
table = column * row
total = tf.reduce_sum(table)"""
LAYER = """x = tf.constant(np.arange(20.0).reshape(5, 4), tf.float32)
w = tf.Variable(np.arange(12.0).reshape(4, 3), dtype=tf.float32)
z = x @ w
loss = tf.reduce_sum(z)"""
NONES = """w, c = tf.Variable(3.0), tf.constant(2.0)
with tf.GradientTape() as tape:
    y = w * c
grads = tape.gradient(y, [w, c])"""
DEEP = """layers = [tf.keras.layers.Dense(8, "tanh") for _ in range(8)]
loss = tf.reduce_mean(tf.keras.Sequential(layers)(tf.random.normal([4, 8])) ** 2)"""
AS_THE_SIDEBAR_DOES = """(root, id) =>
    root.dispatchEvent(new CustomEvent("tapelab:highlight", {detail: {id}}))"""


@pytest.fixture(scope="module")
def kernel():
    with closing(Kernel("colab")) as kernel:
        kernel.run(SETUP)
        yield kernel


@pytest.fixture
def view_of(kernel):
    return lambda cell, flag="--practice": kernel.run(f"%%tape {flag}\n{cell}")[0]["data"][
        MIME_TYPE
    ]


@pytest.fixture
def show(page, tmp_path):
    def show(view):
        (path := tmp_path / "practice.html").write_text(offline_page(view), encoding="utf-8")
        page.goto(path.as_uri())
        return Student(page.locator(".tl-inspector"))

    return show


@pytest.fixture
def lab(reused_lab):
    return reused_lab


class Student:
    def __init__(self, inspector):
        self.inspector = inspector
        self.feedback = inspector.get_by_role("status")
        self.box = inspector.get_by_role("textbox")

    def press(self, name):
        self.inspector.get_by_role("button", name=name, exact=True).click()

    def node(self, symbol):
        titled = f'[data-title="{symbol}"], [data-title^="{symbol} ="]'
        return self.inspector.locator(f".tl-node:is({titled})")

    def gradient(self, symbol):
        return self.node(symbol).locator(".tl-gradient .tl-figures")

    def pick(self, symbol):
        self.node(symbol).click()

    def type(self, text, told):
        self.box.fill(text)
        self.box.press("Enter")
        expect(self.feedback).to_contain_text(told)

    def solve(self, **answers):
        for symbol, text in answers.items():
            self.pick(symbol)
            self.type(text, "Right")

    def choose(self, left, right, told):
        for side, piece in (("Left", left), ("Right", right)):
            group = self.inspector.get_by_role("radiogroup", name=side)
            group.get_by_label(piece, exact=True).check()
        self.press("Check")
        expect(self.feedback).to_contain_text(told)

    def give_up(self):
        for name in ("Hint", "Hint with numbers", "Show the answer"):
            self.press(name)

    def sees(self, text):
        expect(self.inspector).to_contain_text(text)

    def markup(self):
        """All of it but the coordinates, which hold digits by chance."""
        return self.inspector.evaluate(
            """root => [root, ...root.querySelectorAll("*")]
                .flatMap(element => [...element.attributes])
                .filter(({name}) => /^(aria-|data-|title|value|placeholder|alt|href)/.test(name))
                .map(({value}) => value).join(" ") + root.textContent"""
        )


def test_a_whole_exercise_by_keyboard_alone(page, show, view_of):
    student = show(view_of(SQUARES))
    first = student.inspector.get_by_role("button", name="∂z/∂z")
    for _ in range(12):
        if not first.evaluate("button => button.matches(':focus')"):
            page.keyboard.press("Tab")
    for answer in ("1", "2×49", "2*7*98"):
        page.keyboard.press("Enter")
        page.keyboard.type(answer)
        page.keyboard.press("Enter")
        expect(student.feedback).to_contain_text("Right")
    expect(student.inspector.get_by_text("3 of 3 right at the first try")).to_be_visible()
    expect(student.gradient("x")).to_have_text("1372")
    expect(student.inspector.get_by_text("Again with other numbers")).to_have_count(0)


def test_the_graph_is_one_tab_stop_with_arrows_inside(page, show, view_of):
    student = show(view_of(SQUARES))
    student.inspector.get_by_role("button", name="Leave practice").focus()
    page.keyboard.press("Tab")
    expect(student.node("z")).to_be_focused()
    for key in ("ArrowLeft", "Enter"):
        page.keyboard.press(key)
    expect(student.feedback).to_contain_text("∂z/∂y waits for ∂z/∂z")
    for key in ("ArrowRight", "Enter"):
        page.keyboard.press(key)
    expect(student.box).to_be_focused()
    page.keyboard.press("Shift+Tab")
    expect(student.node("z")).to_be_focused()


def test_an_answer_is_nowhere_in_the_page_until_it_is_found(show, view_of):
    student = show(view := view_of(SQUARES, flag=""))
    assert "1372" in student.markup()
    student.press("Practice")
    student.solve(z="1")
    student.pick("y")
    student.pick("x")
    assert "98" not in student.markup()
    student.type("98", "Right")
    student.pick("x")
    student.type("14", "Not yet")
    student.press("Hint")
    student.press("Hint with numbers")
    values = view["scenes"][0]["content"]["values"].values()
    student.inspector.evaluate(AS_THE_SIDEBAR_DOES, next(x["id"] for x in values if "id" in x))
    assert "1372" not in student.markup()
    student.press("Leave practice")
    expect(student.gradient("x")).to_have_text("1372")
    expect(student.inspector.get_by_role("button", name="Practice")).to_be_focused()


def test_a_node_says_what_it_waits_for_and_the_open_question_stays(show, view_of):
    student = show(view_of(TWO_PATHS))
    student.solve(z="1")
    student.pick("a")
    student.box.fill("3^")
    student.pick("x")
    expect(student.feedback).to_contain_text("∂z/∂x waits for")
    expect(student.feedback).to_contain_text("b = x ** 2")
    expect(student.box).to_have_value("3^")


def test_a_slip_is_named_lit_counted_and_not_carried_on(show, view_of):
    student = show(view_of(TWO_PATHS))
    student.solve(z="1", a="9", b="15")
    student.pick("x")
    student.type("45", "b = x ** 2")  # only the path through a
    expect(student.inspector.locator(".tl-arrow.tl-lit")).to_have_count(1)
    student.box.press("Enter")  # the same answer again is no new try
    student.type("90", "a = x * 5")
    expect(student.inspector.locator(".tl-hints > *")).to_have_count(0)
    student.type("45 + 90", "Right")
    expect(student.inspector.locator(".tl-arrow.tl-lit")).to_have_count(0)
    student.sees("3 of 4 right at the first try")
    student.sees("∂z/∂x: 3 tries")
    expect(student.inspector.locator(".tl-slip-line")).to_contain_text(["Came back"])


def test_other_wrong_answers_get_the_rule_its_numbers_and_the_answer(show, view_of):
    student = show(view_of(SQUARES))
    student.pick("z")
    student.type("one", "Put a number in place of “one”")
    student.type("1", "Right")
    student.pick("y")
    hints = student.inspector.locator(".tl-hints > *")
    student.type("11", "Not yet")
    expect(hints).to_contain_text(["The rule"])
    student.type("12", "Not yet")
    expect(hints).to_contain_text(["The rule", "49"])
    student.type("13", "98")
    student.solve(x="1372")
    student.sees("2 of 3 right at the first try")
    student.sees("∂z/∂y: shown")


def test_small_tensors_are_typed_whole(show, view_of):
    student = show(view_of(BROADCAST))
    student.solve(total="1", table="[1 1 1; 1 1 1]")
    student.pick("column")
    student.type("[60, 60]", "which is (2, 1)")
    student.type("[[60], [50]]", "Look again at [1, 0]")
    student.type("[[60], [60]]", "Right")
    student.pick("row")
    student.type("[[1, 1, 1], [2, 2, 2]]", "broadcast")
    student.type("3*[1, 1, 1]", "Right")


def test_a_large_tensor_is_asked_by_shape_pieces_and_one_element(show, view_of):
    student = show(view_of(LAYER))
    student.solve(loss="1", z="5x3")
    student.type("1", "Right")
    student.pick("w")
    student.type("(3, 4)", "transpose")
    student.type("(4, 3)", "Right")
    student.press("Check")
    expect(student.feedback).to_contain_text("Choose a piece")
    student.choose("x", "g", "transpose")
    student.choose("xᵀ", "g", "Right")
    on_screen = student.inspector.locator(".tl-entry > :last-child").all_text_contents()
    one, other = map(json.loads, on_screen)
    student.type("+".join(f"{a}*{b}" for a, b in zip(one, other, strict=True)), "Right")
    student.sees("Finished")


def test_the_tapes_behaviour_is_asked_before_any_result(show, view_of):
    student = show(view_of(NONES))
    student.sees("tape.gradient(y, [w, c])")
    assert "watch" not in student.markup()
    student.inspector.get_by_role("checkbox", name="c").check()
    student.press("Check")
    expect(student.feedback).to_contain_text("Choose Yes or No")
    student.inspector.get_by_label("Yes").check()
    student.press("Check")
    expect(student.inspector.locator(".tl-results li")).to_contain_text(
        ["Right: w gets a gradient", "Right: c gets None", "Missed: a second call fails"]
    )
    student.press("On to the backward pass")
    student.solve(y="1", w="2")
    student.pick("c")
    student.type("0", "Not yet")
    student.type("None", "Right")
    student.sees("Missed about the tape: a second call fails")


def test_a_large_cell_says_so_and_offers_one_layer(show, view_of):
    student = show(view_of(DEEP))
    student.sees("too many to work through")
    student.inspector.locator(".tl-choice").first.click()
    student.give_up()
    student.inspector.get_by_label("Layer", exact=True).select_option(index=1)
    expect(student.inspector.locator(".tl-counter")).to_contain_text("0 of")
    student.inspector.get_by_label("Layer", exact=True).select_option(index=0)
    expect(student.inspector.locator(".tl-counter")).to_contain_text("1 of")


def test_a_reload_keeps_the_progress_of_that_exercise_only(page, show, view_of):
    view = view_of(SQUARES, flag="")
    student = show(view)
    student.press("Practice")
    student.solve(z="1", y="98")
    show(view_of(SQUARES.replace("7.0", "6.0"))).sees("0 of 3 done")
    show(json.loads(json.dumps(view, sort_keys=True))).sees("2 of 3 done")  # as a notebook is saved
    student.press("Start over")
    page.reload()
    student.sees("0 of 3 done")
    student.press("Leave practice")
    page.reload()
    expect(student.gradient("x")).to_have_text("1372")


def test_old_data_gets_a_sentence(show):
    student = show(views(nbformat.read(FORMAT_1, 4))[0])
    student.press("Practice")
    expect(student.inspector.get_by_role("alert")).to_contain_text("Run the cell again to practise")


def test_markup_in_names_and_answers_stays_text(page, show, view_of):
    student = show(view_of(f"v = {{{MARKUP!r}: tf.Variable(2.0)}}\ny = sum(v.values()) ** 3"))
    student.pick("y")
    student.type(MARKUP, "")
    student.type("1", "Right")
    expect(student.inspector.locator("img, script")).to_have_count(0)
    assert page.evaluate("window.ran") is None


@pytest.mark.parametrize("is_dark", [False, True])
def test_every_screen_passes_axe(show, view_of, is_dark):
    def opened(cell):
        student = show(view_of(cell) | {"opening": {"isDark": is_dark}})
        assert violations(student.inspector) == []
        return student

    student = opened(NONES)
    student.inspector.get_by_label("No", exact=True).check()
    student.press("Check")
    assert violations(student.inspector) == []
    student = opened(LAYER)
    student.solve(loss="1", z="5x3")
    student.type("1", "Right")
    student.solve(w="4x3")
    student.choose("x", "g", "transpose")
    student.press("Hint")
    assert violations(student.inspector) == []
    student.choose("xᵀ", "g", "Right")
    student.pick("x")
    assert violations(student.inspector) == []
    student.give_up()
    student.sees("Finished")
    assert violations(student.inspector) == []


def test_it_works_in_a_sandboxed_frame_that_refuses_storage(page, kernel):
    frame = in_a_sandbox(page, html_of(kernel, f"%%tape --practice\n{SQUARES}"))
    student = Student(frame.locator(".tl-inspector"))
    student.solve(z="1", y="98")
    student.sees("a reload")
    student.press("Leave practice")
    student.press("Practice")
    student.solve(x="1372")
    student.press("Again with other numbers")
    expect(student.feedback).to_contain_text("Run the cell again")


def solve_squares_from_the_screen(student):
    x = float(student.node("x").locator(".tl-value").text_content())
    student.solve(z="1", y=f"2*({x})^2", x=f"4*({x})^3")
    return x


def test_other_numbers_come_through_colabs_callback(page, kernel):
    page.expose_function("callKernel", kernel.call_from_colab)
    page.set_content(COLAB + html_of(kernel, f"%%tape --practice\n{SQUARES}"))
    student = Student(page.locator(".tl-inspector"))
    assert solve_squares_from_the_screen(student) == 7
    student.press("Again with other numbers")
    student.sees("0 of 3 done")
    assert solve_squares_from_the_screen(student) != 7


def test_the_button_asks_the_kernel_for_what_a_plain_output_leaves_out(page, kernel):
    page.expose_function("callKernel", kernel.call_from_colab)
    page.set_content(COLAB + html_of(kernel, f"%%tape\n{DEEP}"))
    student = Student(page.locator(".tl-inspector"))
    student.press("Practice")
    layers = student.inspector.get_by_label("Layer", exact=True)
    expect(layers.locator("option").nth(1)).to_be_attached()


def download(page, form, folder):
    with page.expect_download() as started:
        page.get_by_label("Download").select_option(form)
    started.value.save_as(path := folder / started.value.suggested_filename)
    return path


def test_the_practice_button_hides_the_gradients_in_the_sidebar_too(lab):
    lab.run(f"%%tape\n{SQUARES}")
    lab.command("tapelab:show-sidebar")
    student, sidebar = Student(lab.inspector()), lab.page.locator("#tapelab-sidebar")
    expect(sidebar).to_contain_text("1372")
    student.press("Practice")
    expect(sidebar).to_contain_text("hidden for practice")
    assert "1372" not in Student(sidebar).markup()
    student.press("Leave practice")
    expect(sidebar).to_contain_text("1372")
    lab.command("application:toggle-right-area")


def test_in_jupyterlab_on_a_laptop_and_handed_out_as_one_file(lab, tmp_path):
    lab.run(f"%%tape --practice\n{TWO_PATHS}")
    student, keyboard = Student(lab.inspector()), lab.page.keyboard
    student.solve(z="1", a="9", b="15")
    keyboard.press("Enter")
    keyboard.type("dd = 45")  # in the notebook, these keys would delete the cell
    keyboard.press("Enter")
    student.press("Hint")
    student.press("Hint with numbers")
    student.type("90", "Not yet")
    for part in (".tl-canvas", ".tl-prompt", ".tl-feedback", ".tl-hints", ".tl-working"):
        expect(student.inspector.locator(part)).to_be_in_viewport(ratio=0.98)
    assert (
        "135" not in download(lab.page, "Worksheet, for print", tmp_path).read_text("utf-8").split()
    )
    handout = download(lab.page, "Exercise, as one HTML file", tmp_path)
    lab.command("docmanager:save")
    lab.page.goto("about:blank")
    lab.open("test.ipynb")
    student.sees("3 of 4 done")
    lab.page.goto(handout.as_uri())
    student.sees("0 of 4 done")
    student.solve(z="1")
