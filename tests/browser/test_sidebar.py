"""The sidebar in a browser: it is always true, and it can be used."""

import re
import shutil
import sys

import pytest
from playwright.sync_api import expect

from support.axe import violations
from support.lab import SETUP, Lab, write_json

SCALAR = "%%tape\nx = tf.Variable(3.0)\ny = x * x\nz = y * y"
PLAIN = """w = tf.Variable([3.0, 4.0])
with tf.GradientTape(persistent=True) as tape:
    loss = tf.reduce_sum(tf.square(w))
g = tape.gradient(loss, w)"""
# It trains until the test makes a file.
TRAINING = """import os, time
m = tf.Variable(tf.zeros([8, 8]))
while not os.path.exists("enough"):
    with tf.GradientTape() as tape:
        loss = -tf.reduce_sum(m)
    m.assign_sub(tape.gradient(loss, m))
    time.sleep(0.02)"""
MANY = """vs = [tf.Variable(tf.ones([3, 3]) * i) for i in range(1000)]
with tf.GradientTape() as tape:
    loss = tf.add_n([tf.reduce_sum(v * v) for v in vs])
gs = tape.gradient(loss, vs)"""

FIT = """import os, time, keras
model = keras.Sequential([keras.layers.Dense(4, name="hidden"), keras.layers.Dense(1, name="out")])
model.compile("adam", "mse")
def batches():
    print("begun", flush=True)
    while not os.path.exists("fitted"):
        yield np.random.rand(8, 3), np.random.rand(8, 1)
history = model.fit(batches(), verbose=0)"""
EVERY_KIND = """%%tape
stale, cut, bad, flat = (tf.Variable(x) for x in (1.0, 1.0, np.nan, -1.0))
frozen = tf.Variable(1.0, trainable=False)
model = tf.keras.Sequential([tf.keras.layers.Dense(2)])
for step in range(3):
    with tf.GradientTape(persistent=True) as tape:
        parts = stale * frozen + tf.round(cut) + bad * bad + tf.nn.relu(flat)
        loss = parts + tf.reduce_sum(model(tf.ones([1, 3])))
    gradients = tape.gradient(loss, [stale, cut, bad, flat, model.trainable_variables])"""


class Sidebar:
    def __init__(self, lab):
        self.lab = lab
        self.panel = lab.page.locator("#tapelab-sidebar")
        self.rows = self.panel.locator("[data-name]")

    def show(self):
        self.lab.command("tapelab:show-sidebar")
        expect(self.panel).to_be_visible()
        return self

    def row(self, name):
        return self.panel.locator(f"[data-name='{name}']")

    def lists(self, *names):
        expect(self.rows.locator(".tl-var-name")).to_have_text(list(names))

    def says(self, text):
        expect(self.panel).to_contain_text(text)

    def press(self, label):
        self.panel.get_by_role("button", name=label).click()


def in_notebook(lab, script, argument=None):
    code = f"async (argument) => {{ const notebook = jupyterapp.shell.currentWidget; {script} }}"
    return lab.page.evaluate(code, argument)


def execute(lab, code):
    script = "await notebook.sessionContext.session.kernel.requestExecute({code: argument}).done"
    in_notebook(lab, script, code)


def sources(lab):
    return in_notebook(lab, "return notebook.model.sharedModel.cells.map((c) => c.getSource())")


def switch_to(lab, name):
    lab.command("docmanager:open", {"path": name})
    lab.page.wait_for_function("n => jupyterapp.shell.currentWidget?.title.label === n", arg=name)
    lab.wait_until_idle()


def reload(lab):
    """Once JupyterLab has stored the layout with the panel open."""
    lab.command("docmanager:save")
    lab.page.wait_for_function("!jupyterapp.shell.currentWidget.context.model.dirty")
    lab.page.evaluate(
        """async () => {
            const stored = async () => {
                const { data } = await jupyterapp.serviceManager.workspaces.fetch("default");
                return data["layout-restorer:data"]?.right?.current;
            };
            while ((await stored()) !== "tapelab-sidebar") {
                await new Promise((resolve) => setTimeout(resolve, 100));
            }
        }"""
    )
    lab.page.goto(f"{lab.server.url}lab?token={lab.server.token}")


def test_it_is_true_through_deletion_reloads_restart_and_shutdown(lab):
    lab.run(SCALAR, PLAIN)  # the extension comes before the panel
    sidebar = Sidebar(lab).show()
    sidebar.lists("x", "w")
    expect(sidebar.row("x")).to_contain_text("() float32 · trainable value 3 gradient 108")
    expect(sidebar.row("w")).to_contain_text("gradient [6, 8] its norm 10")
    tapes = sidebar.panel.locator("[data-tape]")
    expect(tapes).to_have_text(["tape ready persistent 8 B"])

    reload(lab)
    expect(sidebar.panel).to_be_visible()
    sidebar.lists("x", "w")
    lab.wait_until_idle()

    execute(lab, "%reload_ext tapelab")
    execute(lab, "x.assign(7.0)\ndel w")
    expect(sidebar.row("x")).to_contain_text("value 7 gradient 108 old")
    sidebar.lists("x")
    execute(lab, "del tape")
    expect(tapes).to_have_count(0)

    execute(lab, "%unload_ext tapelab")
    sidebar.says("not loaded")
    execute(lab, "%load_ext tapelab")
    sidebar.lists("x")

    in_notebook(lab, "await notebook.sessionContext.restartKernel()")
    sidebar.says("not loaded")
    sidebar.lists()
    sidebar.press("Run the load cell")
    sidebar.says("Nothing is watched yet")
    execute(lab, PLAIN)
    sidebar.lists("w")

    restart = "model => jupyterapp.serviceManager.kernels.connectTo({model}).restart()"
    lab.page.evaluate(restart, lab.server.api("kernels")[0])  # as another tab does
    sidebar.says("not loaded")  # though this notebook was not the one to ask
    execute(lab, f"{SETUP}\n{PLAIN}")
    sidebar.lists("w")

    in_notebook(lab, "await notebook.sessionContext.shutdown()")
    sidebar.says("has no kernel")
    sidebar.lists()


def test_it_learns_of_a_restart_though_it_misses_all_that_the_new_kernel_announces(lab):
    heard = []

    def relay(page_end):
        def pass_on(message):
            if not (heard and b"iopub" in message):
                page_end.send(message)
            if b"iopub" in message and b"shutdown_reply" in message:
                heard.append(message)

        page_end.connect_to_server().on_message(pass_on)

    lab.page.route_web_socket(re.compile("/channels"), relay)
    lab.run(PLAIN)
    sidebar = Sidebar(lab).show()
    sidebar.lists("w")
    lab.server.api(f"kernels/{lab.server.api('kernels')[0]['id']}/restart", "POST")
    sidebar.says("not loaded")
    sidebar.lists()
    assert heard


def test_it_follows_the_active_notebook_and_says_what_to_do(lab):
    lab.visit()
    sidebar = Sidebar(lab).show()  # the panel comes before the extension
    sidebar.says("Open a notebook")

    switch_to(lab, lab.server.write("one.ipynb", SCALAR.removeprefix("%%tape\n")))
    sidebar.press("Insert the load cell")
    sidebar.says("Nothing is watched yet")
    in_notebook(lab, "notebook.content.activeCellIndex = 1")
    lab.command("tapelab:wrap-cell")
    lab.command("tapelab:wrap-cell")
    assert sources(lab) == ["%load_ext tapelab\nfrom tapelab import tf", SCALAR]
    lab.run_all()
    sidebar.lists("x")
    lab.command("docmanager:save")

    switch_to(lab, lab.server.write("two.ipynb", SETUP, PLAIN))
    sidebar.says("not loaded")
    sidebar.lists()
    lab.run_all()
    sidebar.lists("w")
    lab.command("docmanager:save")
    switch_to(lab, "one.ipynb")
    sidebar.says("one.ipynb")
    sidebar.lists("x")

    in_notebook(lab, "notebook.dispose()")
    sidebar.lists("w")
    lab.page.evaluate("[...jupyterapp.shell.widgets('main')].forEach((w) => w.dispose())")
    sidebar.says("Open a notebook")
    sidebar.lists()


def test_the_load_cell_leaves_a_kernels_tf_alone(lab):
    lab.visit()
    sidebar = Sidebar(lab).show()
    switch_to(lab, lab.server.write("own.ipynb", "tf.pi"))
    sidebar.says("not loaded")
    execute(lab, "import math as tf")
    sidebar.press("Insert the load cell")
    sidebar.says("Nothing is watched yet")
    assert sources(lab) == ["%load_ext tapelab", "tf.pi"]


@pytest.fixture
def other_language(server):
    """A kernel that is declared to be R's."""
    folder = server.root.parent / "data/kernels/other"
    argv = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    write_json(folder / "kernel.json", {"argv": argv, "display_name": "R", "language": "R"})
    yield "other"
    shutil.rmtree(folder)


def test_another_languages_kernel(other_language, lab):
    lab.run(PLAIN)
    sidebar = Sidebar(lab).show()
    sidebar.lists("w")
    in_notebook(lab, "await notebook.sessionContext.changeKernel({name: argument})", other_language)
    sidebar.says("needs a Python kernel")
    sidebar.lists()
    sidebar.press("Choose a kernel")
    expect(lab.page.get_by_role("dialog")).to_contain_text("Select Kernel")


def test_a_training_loop_is_live_in_every_tab(lab):
    lab.open(lab.server.write("loop.ipynb", SETUP, PLAIN, TRAINING))
    sidebar = Sidebar(lab).show()
    in_notebook(lab, "void jupyterapp.commands.execute('notebook:run-all-cells')")
    row = sidebar.row("m")
    expect(row.get_by_role("img", name="gradient norm from 8 to 8")).to_be_visible()
    value = row.locator(".tl-var-value")
    expect(value).not_to_have_text(value.text_content())
    row.get_by_role("button", name="Heat maps of m").click()
    expect(row.get_by_role("img", name="heat map")).to_have_count(2)

    second = Lab(lab.page.context.new_page(), lab.server)
    second.page.goto(f"{lab.server.url}lab/workspaces/second/tree/loop.ipynb")
    second.page.wait_for_function("window.jupyterapp?.shell.currentWidget?.sessionContext")
    second.page.evaluate("jupyterapp.restored")
    latecomer = Sidebar(second).show()
    expect(latecomer.row("m")).to_be_visible()
    (lab.server.root / "enough").touch()
    latecomer.lists("w", "m")
    execute(second, "del w")
    sidebar.lists("m")


def test_a_panel_that_is_opened_during_a_fit_follows_it_by_layer(lab):
    lab.run(PLAIN)
    in_notebook(lab, "notebook.content.activeCell.model.sharedModel.setSource(argument)", FIT)
    in_notebook(lab, "void jupyterapp.commands.execute('notebook:run-cell')")
    expect(lab.page.locator(".jp-OutputArea-output", has_text="begun")).to_be_visible()
    sidebar = Sidebar(lab).show()
    headings = sidebar.panel.locator("h4, h5")
    expect(headings).to_have_text(["model", "hidden Dense", "out Dense"])
    row = sidebar.row("model.layers[1].kernel")
    expect(row).to_contain_text(re.compile(r"change \S+\s+in step \d"))
    expect(row).not_to_contain_text("gradient")
    sidebar.says("Gradients inside compiled steps are not seen")
    change = row.locator(".tl-var-when")
    expect(change).not_to_have_text(change.text_content())
    expect(row.get_by_role("img", name=re.compile("size of the change from"))).to_be_visible()
    status = "jupyterapp.shell.currentWidget.sessionContext.session.kernel.status"
    lab.page.wait_for_function(f"{status} === 'busy'")
    (lab.server.root / "fitted").touch()
    sidebar.panel.get_by_label("Filter").fill("hidden")
    sidebar.lists("model.layers[0].kernel", "model.layers[0].bias")


def test_every_kind_of_row_is_accessible_in_both_themes(lab):
    lab.run(EVERY_KIND, "stale.assign(2.0)")
    sidebar = Sidebar(lab).show()
    sidebar.press("Heat maps of model.layers[0].kernel")
    expect(sidebar.panel.locator(".tl-flag")).to_have_text(
        ["old", "None", "NaN", "NaN", "all zero"]
    )
    for theme in ("Dark", "Light"):
        lab.theme(theme)
        assert violations(sidebar.panel) == []


def test_rows_explain_lead_to_their_cell_and_work_by_keyboard(lab):
    broken = """%%tape
held = {"<img src=x>": tf.Variable(2.0)}
b, frozen = tf.Variable(1.0), tf.Variable(1.0, trainable=False)
loss = np.log(b * 3) * held["<img src=x>"] * frozen"""
    lab.run(SCALAR, broken, MANY)
    sidebar, keys = Sidebar(lab).show(), lab.page.keyboard
    expect(sidebar.rows).to_have_count(1004)
    expect(sidebar.row("b")).to_contain_text(re.compile("gradient None .*numpy"))
    expect(sidebar.rows.nth(1)).to_contain_text("held['<img src=x>']")
    apart = sidebar.panel.get_by_role("region", name="Used but not watched")
    expect(apart).to_contain_text(re.compile("frozen.*trainable=False"))

    keys.press("Escape")
    expect(lab.page.locator(".jp-Notebook:focus-within")).to_be_visible()
    keys.press("Alt+Shift+V")
    expect(sidebar.panel.get_by_label("Filter")).to_be_focused()
    for key in ("Tab", "Tab", "ArrowDown", "ArrowUp", "Enter"):
        keys.press(key)
    expect(lab.page.locator(".jp-Cell.jp-mod-active")).to_contain_text("x = tf.Variable(3.0)")
    expect(lab.inspector()).to_contain_text("What if x were")
    expect(sidebar.row("x").locator(".tl-var-main")).to_be_focused()
    keys.press("End")
    keys.press("ArrowRight")
    expect(sidebar.row("vs[999]").locator(".tl-heat")).to_have_count(2)

    keys.press("Tab")
    expect(sidebar.row("frozen").locator(".tl-var-main")).to_be_focused()

    sidebar.panel.get_by_label("Sort by").select_option("Gradient norm")
    expect(sidebar.rows.first).to_have_attribute("data-name", "vs[999]")
    sidebar.panel.get_by_label("Sort by").select_option("Problems first")
    expect(sidebar.rows.first).to_have_attribute("data-name", "b")
    sidebar.panel.get_by_label("Filter").fill("vs[12]")
    sidebar.lists("vs[12]")
    in_notebook(lab, "notebook.model.sharedModel.deleteCell(3)")
    sidebar.row("vs[12]").locator(".tl-var-main").click()
    sidebar.says("is not in this notebook")


def test_rows_go_by_identity_and_say_only_what_is_so(lab):
    cell = """%%tape
a, b, m = tf.Variable(2.0), tf.Variable(5.0), tf.Variable([[1021.0, 1.0], [2.0, 3.0]])
y = a * a * b + tf.reduce_sum(m * 0)"""
    lab.run(cell, "a, b = b, a")
    sidebar = Sidebar(lab).show()
    sidebar.row("a").locator(".tl-var-main").click()
    expect(lab.inspector().locator(".tl-details .tl-heading")).to_have_text("b")
    expect(sidebar.row("m").locator(".tl-var-finding")).to_have_attribute("data-severity", "note")
    sidebar.panel.get_by_label("Filter").fill("all zero")
    sidebar.lists("m")
    sidebar.press("Heat maps of m")
    expect(sidebar.row("m").locator(".tl-heat-text").first).to_have_text("1021")

    switch_to(lab, lab.server.write("other.ipynb", SETUP, cell))
    lab.run_all()
    sidebar.lists("m")
    expect(sidebar.row("m").locator(".tl-heat")).to_have_count(0)


def test_the_launcher_card_copies_the_course_and_then_finds_it(lab):
    lab.visit()
    lesson = lab.page.get_by_role("tab", name="01-a-first-tape.ipynb")
    lab.page.locator(".jp-LauncherCard", has_text="tapelab Course").click()
    lab.page.get_by_role("button", name="Copy and open").click()
    expect(lesson).to_be_visible()
    lab.wait_until_idle()
    assert len(lab.server.api("kernels")) == 1
    in_notebook(lab, "notebook.dispose()")
    (lab.server.root / "tapelab-course").rename(lab.server.root / "notebooks")
    lab.command("tapelab:open-course")
    lab.page.wait_for_function(
        "jupyterapp.shell.currentWidget?.context?.path === 'notebooks/01-a-first-tape.ipynb'"
    )


def test_notebook_7_under_a_base_url(notebook7):
    notebook7.run(SCALAR)
    sidebar = Sidebar(notebook7).show()
    sidebar.show()  # a second time must not hide it
    expect(sidebar.row("x")).to_contain_text("gradient 108")
    sidebar.row("x").locator(".tl-var-main").click()
    expect(notebook7.inspector()).to_contain_text("What if x were")
    in_notebook(notebook7, "await notebook.sessionContext.restartKernel()")
    sidebar.says("not loaded")
