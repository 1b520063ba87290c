"""What the lessons tell a student to do in the inspector, done in a browser."""

import re

import pytest
from playwright.sync_api import expect

from build_notebooks import SOURCES, for_students, tags_of
from tapelab.render.pages import offline_page
from tapelab.render.view import MIME_TYPE

CONTROLS = re.compile(r"\*\*(‹|›|Practise\.?)\*\*|\btab\b|\bmenu\b")


def press(name):
    return lambda inspector: inspector.get_by_role("button", name=name, exact=True).click()


def tab(name):
    return lambda inspector: inspector.get_by_role("tab", name=name, exact=True).click()


def pick(call):
    def act(inspector):
        menu = inspector.get_by_label("Tape and call")
        menu.select_option(label=menu.locator("option", has_text=call).text_content())

    return act


def see(*texts):
    def act(inspector):
        for text in texts:
            expect(inspector.get_by_text(text).locator("visible=true").first).to_be_visible()

    return act


def table(*results):
    """The last column of the table of what arrives."""

    def act(inspector):
        cells = inspector.locator(".tl-lower-pane td:last-child")
        expect(cells).to_have_text(list(results))

    return act


def go_until(text):
    def act(inspector):
        for _ in range(30):
            press("Next stage")(inspector)
            if text in inspector.locator(".tl-lower-pane").text_content():
                return
        pytest.fail(f"No stage says {text!r}.")

    return act


def select_row(source, lit):
    def act(inspector):
        tab("Gradients")(inspector)
        press(source)(inspector)
        expect(inspector.locator("svg .tl-lit")).to_have_count(lit)

    return act


def answer(gradients):
    """Every gradient of the exercise, as in "z: 1; y: 18"."""

    def act(inspector):
        for name, text in (part.split(": ") for part in gradients.split("; ")):
            offered = inspector.get_by_role("button", name="/∂")
            offered.filter(has_text=re.compile(rf"∂\(?{re.escape(name)}\)?$")).click()
            inspector.get_by_role("textbox").fill(text)
            inspector.get_by_role("textbox").press("Enter")
            expect(inspector.get_by_role("status")).to_contain_text("Right")
        see("right at the first try")(inspector)

    return act


BACK = press("Previous stage")
ONES = "[[1, 1], [1, 1]]"
MASK = "[[1, 1], [1, 0]]"

# The lesson, words of the instruction, and what it leads to. It is about the %%tape cell above
# it, or with "below", about the next one.
INSTRUCTIONS = [
    (1, "Click `cost`", [answer("cost: 1; area: 5; width: 20; height: 15")]),
    (1, "one **stage** at a time", [go_until("1 · 9 + 1 · 9"), go_until("18 · 3 + 18 · 3")]),
    (1, "same three rows", ["below", answer("v: 1; u: 2*4; t: 2*8*2")]),
    (1, "what arrives at `w`", [BACK, table("-3", "5", "5")]),
    (1, "select a row", [select_row("bias", lit=3)]),
    (1, "asked the same tape twice", [tab("Persistence"), see("RuntimeError")]),
    (1, "each slip is explained", ["below", answer("total: 1; s: 10; r: 60; b: 100")]),
    (2, "Above the tabs", [see("is a plain tensor", "is not trainable", "not watched")]),
    (2, "which sources get", [
        "below", see("None"), press("Skip"),
        answer("fuel: 1; toll: None; distance: 4; speed: 8; hours: None"),
    ]),
    (3, "hands a copy", [go_until("[1, 1, 1]"), go_until("[2, -4, 6]")]),
    (3, "read its formula", [BACK, see("inputsᵀ @"), table("[[20, 10], [0, 0], [10, 10]]")]),
    (3, "the second tab", [see("(4, 3)", "(3,)")]),
    (3, "as a nested list", [
        "below",
        answer(f"total: 1; t1: {ONES}; table: [[1,2],[3,5]]; scales: [[3],[8]]; shifts: [4,7]"),
    ]),
    (4, "repeats your calls", [see("r: 4", "r: 12", "RuntimeError")]),
    (4, "a menu to pick one", [see("-1.5"), pick("critic_loss"), see("gradient of critic_loss")]),
    (5, "until the backward pass starts", [go_until("[1, 1, 1]"), go_until("111")]),
    (5, "starts from the weights", ["below", press("Skip"), answer("square: 13; x: 78")]),
    (6, "select each row", [select_row("tag", lit=1), select_row("price", lit=5)]),
    (7, "a healthy −2", [go_until("∂loss/∂output"), table("-2"), press("Next stage"), table("0")]),
    (8, "the other call", [see("g₁"), pick("inner"), see("∂position")]),
    (9, "Pick the `jacobian` call", [pick("tape.jacobian"), see("shape (3, 2, 3, 2)")]),
    (9, "Compare the two calls", [see("shape (3, 2, 2)"), pick("tape.jacobian"), see("-0.33")]),
    (10, "eights for `fired`", [BACK, see("backward([8, 8, 8, 8], [0, 0, 0, 0])")]),
    (12, "opens on the **Training** tab", [see("gradient norm", "Examined steps", "Checked:")]),
    (12, "folded into one frame", [see("×20", "the gradient at state")]),
    (14, "copy down the formula", [*map(go_until, ("(1 − h²)", "axis 0", "@ wᵀ", "xᵀ @"))]),
    (14, "layer of whole numbers", ["below", answer(
        f"loss: 1; h: {ONES}; z: {MASK}; product: {MASK}; b: [2, 1]; "
        "x: [[0, 3, 3], [1, 2, 1]]; w: [[4, 1], [-1, 0], [3, 2]]"
    )]),
    (15, "three quarters", [go_until("0.2247"), go_until("0.000152")]),
    (15, "`--view flow` opens", ["below", see("dense_11", "8.01e-9")]),
    (16, "one share from each use", [BACK, table("0.1707", "0.2483", "0.1304")]),
    (16, "the three shares", [
        "below", answer("h3: 1; h2 + 4: 2; h2: 2; h1 - 1: 4; h1: 4; w: 14 + 2*5 + 4*3"),
    ]),
    (16, "read the plot", [see("Gradient through time")]),
    (18, "one share through", [BACK, table("0.3679", "0.1839")]),
    (19, "the loss rising", [tab("Training"), see("10 steps", "uphill")]),
    (19, "hidden layer is dead", [see("100%")]),
    (20, "lie out of reach", [see("Can the output reach the targets?")]),
    (20, "first row of your table", [see("The loss along the first update", "the step taken")]),
]  # fmt: skip


def cells_of(lesson):
    cells = for_students(SOURCES[lesson - 1]).cells
    return [cell for cell in cells if not {"exercise", "solution"} & set(tags_of(cell))]


def index_of_the_cell(cells, words, is_below):
    (here,) = [i for i, c in enumerate(cells) if c.cell_type == "markdown" and words in c.source]
    taped = [i for i, cell in enumerate(cells) if cell.source.startswith("%%tape")]
    return min(i for i in taped if i > here) if is_below else max(i for i in taped if i < here)


@pytest.mark.parametrize("lesson", sorted({lesson for lesson, _, _ in INSTRUCTIONS}))
def test_the_instructions_lead_to_what_they_promise(lesson, shell, page, tmp_path):
    cells = cells_of(lesson)
    to_follow = [
        (index_of_the_cell(cells, words, is_below="below" in actions), actions)
        for number, words, actions in INSTRUCTIONS
        if number == lesson
    ]
    views = views_of(cells, {index for index, _ in to_follow}, shell)
    for index, actions in to_follow:
        (tmp_path / "cell.html").write_text(offline_page(views[index]), encoding="utf-8")
        page.goto((tmp_path / "cell.html").as_uri())
        for action in filter(callable, actions):
            action(page.locator(".tl-inspector"))


def views_of(cells, wanted, shell):
    """The other cells run without their %%tape, which is quicker."""
    views = {}
    for index, cell in enumerate(cells[: max(wanted) + 1]):
        if index in wanted:
            shell.run(cell.source)
            views[index] = shell.bundle[MIME_TYPE]
        elif cell.cell_type == "code":
            shell.run(re.sub(r"\A%%tape.*", "", cell.source))
    return views


@pytest.mark.parametrize("lesson", range(1, len(SOURCES) + 1))
def test_each_passage_that_names_a_control_is_followed(lesson):
    followed = [words for number, words, _ in INSTRUCTIONS if number == lesson]
    for cell in cells_of(lesson):
        if cell.cell_type == "markdown" and CONTROLS.search(cell.source):
            assert any(words in cell.source for words in followed), cell.source
