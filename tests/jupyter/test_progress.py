"""A long cell's curves and alerts, while it runs."""

import pytest

from support.kernel import Kernel
from support.progress import alerts_in, listen
from tapelab.common.pacing import Pace
from tapelab.jupyter.progress import reporter
from tapelab.jupyter.progress.channel import TARGET

LOOP = """w, b = tf.Variable(3.0), tf.Variable(1.0)
optimizer = tf.keras.optimizers.SGD({rate})
for step in range(20):
    with tf.GradientTape() as tape:
        loss = {loss}
    optimizer.apply_gradients(zip(tape.gradient(loss, [w, b]), [w, b]))"""


def loop(loss="w * w + b * b", rate=0.1):
    return LOOP.format(loss=loss, rate=rate)


def test_the_curves_grow_and_end_as_the_inspector_has_them(shell, monkeypatch):
    sent = listen(monkeypatch)
    shell.tape(loop())
    *running, examining, ended = sent
    assert [len(message["loops"][0]["loss"].split()) for message in running] == [*range(2, 20)]
    assert (examining["state"], ended) == ("examining", {"state": "ended"})
    assert examining["loops"][0]["loss"] == shell.view["loops"][0]["loss"]
    assert examining["loops"][0]["title"] == "line 7: step 20"
    assert alerts_in(sent) == {}


@pytest.mark.parametrize(
    ("code", "text", "steps", "kind"),
    [
        (
            loop("w * w + b * b + tf.sqrt(6.5 - step + 0 * w)"),
            "The loss became NaN at step 8.",
            8,
            "singular-point",
        ),
        (
            loop("b * b + tf.sqrt(w * float(step != 4))"),
            "The gradient became NaN at step 5.",
            5,
            "singular-point",
        ),
        (
            loop(rate=2.0),
            "The loss is over 100 times what it was at first, 10.",
            8,
            "learning-rate-too-high",
        ),
        (loop("w * w + tf.round(b)"), "The gradient of `b` is None.", 2, "op-without-gradient"),
    ],
)
def test_an_alert_comes_at_once_and_a_finding_follows(shell, monkeypatch, code, text, steps, kind):
    sent = listen(monkeypatch)
    rec = shell.tape(code)
    assert alerts_in(sent) == {text: steps}
    assert rec.findings[0].kind == kind


def test_updates_that_change_nothing_are_mentioned(shell, monkeypatch):
    sent = listen(monkeypatch)
    shell.tape(loop(rate=0.0))
    assert list(alerts_in(sent)) == ["The optimizer's updates have not changed the weights."]


@pytest.mark.parametrize(
    ("code", "arguments"),
    [
        (loop("(w * w + b * b) * (1e4 if step == 9 else 1)", 1e-6), ""),  # one odd batch
        (loop("w * w + (b * b if step % 2 == 0 else 0)"), ""),  # used now and then
        (loop("-w * w - b * b", 0.5), ""),  # it climbs on purpose
        (loop("w * w + tf.round(b)"), "--ignore op-without-gradient"),
        (loop("w * w + tf.round(b)  # tapelab: ignore[op-without-gradient]"), ""),
    ],
)
def test_no_alert_for_what_may_well_be_sound(shell, monkeypatch, code, arguments):
    sent = listen(monkeypatch)
    shell.tape(code, arguments)
    assert sent and alerts_in(sent) == {}


def test_a_short_cell_sends_nothing_and_a_long_one_little(shell, monkeypatch):
    sent = listen(monkeypatch, at_every_step=False)
    for seconds_a_step, count in ((0.05, 0), (0.26, 5)):
        monkeypatch.setattr(reporter, "monotonic", lambda s=seconds_a_step: shell.names["step"] * s)
        shell.tape(loop())
        assert sum(message["state"] == "running" for message in sent) == pytest.approx(count, abs=1)
        assert bool(sent) == bool(count)


def test_slow_work_is_spaced_out_but_one_hiccup_is_not():
    pace = Pace(share=0.25, shortest=1)
    assert [pace.pause_after(seconds) for seconds in (0, 9, 0, 0, 2, 2, 2)] == [1, 1, 1, 1, 1, 8, 8]


def test_a_bug_of_ours_spoils_nothing_else(shell, monkeypatch, caplog):
    listen(monkeypatch)
    monkeypatch.setattr(reporter, "loop_json", None)
    rec = shell.tape(loop())
    assert (rec.findings, rec.unseen, caplog.text.count("A bug in tapelab")) == ([], [], 1)


class Listener(Kernel):
    """It also notes the progress that `run` passes over."""

    def __init__(self):
        super().__init__()
        self.states, receive = [], self.client.get_iopub_msg

        def noting(**options):
            message = receive(**options)
            if TARGET in message["content"].get("data", ()):
                self.states.append(message["content"]["data"][TARGET]["state"])
            return message

        self.client.get_iopub_msg = noting


def test_the_outputs_are_the_same_however_the_cell_ends():
    def outputs(quiet_seconds, ending):
        kernel.run(f"reporter._QUIET_SECONDS = {quiet_seconds}")
        shown = kernel.run(f"%%tape\n{loop()}\n    print(step, end='\\r')\n{ending}")
        printed = "".join(one.get("text", "") for one in shown)
        others = [
            one.get("ename") or one["data"]["text/plain"] for one in shown if "text" not in one
        ]
        return printed, others

    kernel = Listener()
    try:
        kernel.run("%load_ext tapelab\nfrom tapelab import tf")
        kernel.run("from tapelab.jupyter.progress import reporter")
        for ending in ("step", "1 / 0", "raise KeyboardInterrupt"):
            kernel.states.clear()
            without = outputs(1e9, ending)
            assert kernel.states == []
            assert outputs(-1, ending) == without
            assert (kernel.states[0], kernel.states[-1]) == ("running", "ended")
    finally:
        kernel.close()
