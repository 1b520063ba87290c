"""What was not seen stays in view, in a live recording and in one that is loaded from a file."""

import shutil
from pathlib import Path

from playwright.sync_api import expect

FORMAT_1 = Path(__file__).parent.parent / "recording" / "format-1.json"
MANY_CALLS = """%%tape
x = tf.Variable(3.0)
with tf.GradientTape(persistent=True) as tape:
    y = x * x
slopes = [tape.gradient(y, x) for _ in range(250)]"""


def test_a_live_and_a_loaded_inspector_say_what_was_not_seen(lab):
    shutil.copy(FORMAT_1, lab.server.root)
    lab.run(MANY_CALLS, f"import tapelab\ntapelab.load({FORMAT_1.name!r})")
    live, loaded = lab.inspector(0), lab.inspector(1)
    for inspector, findings in ((live, 0), (loaded, 2)):
        unseen = inspector.locator(".tl-unseen")
        expect(unseen).to_be_visible()
        for words in ("gradient calls are left out", "Why: A recording holds", "What to do: Ask"):
            expect(unseen).to_contain_text(words)
        expect(inspector.locator(".tl-finding")).to_have_count(findings)
    loaded.get_by_label("Previous stage").click()
    expect(loaded.locator(".tl-equation")).to_contain_text("∂loss/∂w")
    lab.command("tapelab:show-sidebar")
    expect(lab.page.locator(".tl-notices")).to_contain_text("Not seen in the last %%tape cell")
