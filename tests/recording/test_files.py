"""A recording saved as .json and loaded again."""

import json
import os
import pickle
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

import tapelab
from tapelab import tf
from tapelab.render.view import MIME_TYPE
from tapelab.trace import event_log
from tapelab.trace.values import Summary, summarise

# Saved when the format was version 1, with an edit and a summary added so that every field is used.
# It must never be regenerated.
FORMAT_1 = Path(__file__).with_name("format-1.json")
MARKUP = '"><img src=x onerror=alert(1)></script><script>'
CELLS = {
    "nothing": "x = 1",
    "the largest float": "x = tf.Variable(1.7e308, dtype='float64')\ny = x * x",
    "a cut path": "w, b = tf.Variable(2.0), tf.Variable([1.0, 2.0])\ny = np.sum(b * 3) * w",
    "a folded loop": "h = x = tf.Variable(tf.ones([3, 4]))\nfor t in range(9):\n    h = tf.sin(h)",
    "a failed call": """
        x = tf.Variable(3.0)
        with tf.GradientTape() as tape:
            y = tf.sqrt(x - 3)
        tape.gradient(y, x), tape.gradient(y, x)""",
    "training": """
        model = tf.keras.Sequential([tf.keras.layers.Dense(n, "tanh") for n in (3, 1)])
        model.compile("sgd", "mse")
        model.fit(np.ones([6, 2]), np.ones([6, 1]), batch_size=2, verbose=0)""",
}


@pytest.fixture
def file(tmp_path):
    return tmp_path / "run.json"


@pytest.fixture
def rec(shell):
    return shell.tape(CELLS["a cut path"])


def reloaded(rec, file):
    rec.save(file)
    return tapelab.load(file)


def saved_files(rec, folder):
    """By name, all that can be saved of it, and the message for what cannot."""
    folder.mkdir()
    refusals = []
    for name in ("a.dot", "a.svg", "a.png", "a.html", "a.json"):
        rec.save(folder / name)
    for i, choice in enumerate([{"step": 2}, {"round": 2}, {"step": "backward", "round": 3}]):
        try:
            rec.save(folder / f"b{i}.dot", **choice)
        except ValueError as error:
            refusals.append(str(error))
    return {path.name: path.read_bytes() for path in folder.iterdir()}, refusals


@pytest.mark.parametrize("name", CELLS)
def test_a_loaded_recording_gives_all_that_the_live_one_does(shell, file, tmp_path, name):
    rec = shell.tape(CELLS[name], "--check --view gradients")
    loaded = reloaded(rec, file)
    assert (str(loaded), loaded.findings, loaded.unseen) == (str(rec), rec.findings, rec.unseen)
    assert loaded._repr_mimebundle_() == json.loads(json.dumps(rec._repr_mimebundle_()))
    assert list(loaded.gradients) == list(rec.gradients)
    assert saved_files(loaded, tmp_path / "loaded") == saved_files(rec, tmp_path / "live")
    json.loads(file.read_bytes(), parse_constant=pytest.fail)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize(
    "slope", [0.1, [np.nan, np.inf, -np.inf, -0.0], np.zeros([0, 3]), np.eye(3, 4).T / 3]
)
def test_gradients_come_back_bit_for_bit(file, dtype, slope):
    with tapelab.record() as rec:
        x, unused = tf.Variable(np.ones(np.shape(slope), dtype)), tf.Variable(1.0)
        with tf.GradientTape() as tape:
            y = x * np.asarray(slope, dtype)
        real = tape.gradient(y, [x, unused])[0].numpy()
    gradients = reloaded(rec, file).gradients
    back = gradients["x"]
    assert type(back) is np.ndarray and gradients["unused"] is None
    assert (back.dtype, back.shape, back.tobytes()) == (dtype, real.shape, real.tobytes())


def test_a_large_sparse_gradient_is_dense_and_takes_little_space(shell, file):
    rec = shell.tape("e = tf.Variable(tf.ones([20_000, 50]))\ny = tf.gather(e, [3, 3, 7])")
    back = reloaded(rec, file).gradients["e"]
    assert back.shape == (20_000, 50) and back[[3, 7], 0].tolist() == [2, 1] and back.sum() == 150
    assert file.stat().st_size < back.nbytes / 20


def test_a_gradient_that_is_only_a_summary_stays_one(rec, file):
    report = rec.results.report
    value = report.calls.listed[-1].call.results[list(rec.gradients).index("w")]
    value.numbers = summarise(np.array([1, np.nan, -np.inf], "float32"))
    for summary in (rec.gradients["w"], reloaded(rec, file).gradients["w"]):
        assert isinstance(summary, Summary) and repr(summary) == repr(value.numbers)


def test_a_findings_edits_are_saved(rec, file):
    edits = reloaded(rec, file).findings[0].edits
    assert edits == rec.findings[0].edits and "reduce_sum" in edits[0].text


def test_what_was_not_seen_is_saved(shell, file, monkeypatch):
    monkeypatch.setattr(event_log, "MOST_FACTS", 20)
    rec = shell.tape("y = tf.Variable(1.0)\nfor i in range(50):\n    y = y * 2 if i % 3 else y + 1")
    loaded = reloaded(rec, file)
    assert loaded.unseen == rec.unseen != [] and "Not seen: " in str(loaded)


def test_it_loads_without_tensorflow_and_without_the_script(tmp_path):
    script = tmp_path / "train.py"
    script.write_text(
        "import tapelab\nfrom tapelab import tf\nwith tapelab.record() as rec:\n"
        "    w = tf.Variable(1.4)\n    loss = tf.round(w) ** 2\nrec.save('run.json')\nprint(rec)"
    )
    reader = (
        "import sys\nsys.modules.update(tensorflow=None, keras=None, ml_dtypes=None)\n"
        "import tapelab\nrec = tapelab.load('run.json')\nrec.save('a.svg', step=2)\nprint(rec)"
    )

    def run(*arguments):
        return subprocess.check_output([sys.executable, *arguments], cwd=tmp_path)

    printed = run(script)
    script.unlink()
    assert run("-c", reader) == printed
    finding = tapelab.load(tmp_path / "run.json").findings[0]
    assert (finding.file, finding.line) == (str(script), 5)
    assert "tf.round(w)" in (tmp_path / "a.svg").read_text(encoding="utf-8")


def test_format_1_loads_whole(file, tmp_path):
    rec = tapelab.load(FORMAT_1)
    assert "d loss / d w = [[4, 4, 4, 4], [4, 4, 4, 4]]" in str(rec)
    kinds = [(finding.kind, finding.file, finding.line) for finding in rec.findings]
    assert kinds == [("not-watched", "cell [2]", 2), ("left-tensorflow", "cell [2]", 7)]
    assert rec.findings[1].edits == (tapelab.Edit("cell [2]", 7, 30, 7, 36, "tf.reduce_sum"),)
    assert "gradient calls are left out" in rec.unseen[0].what
    w, c, large = rec.gradients.values()
    assert (w.dtype, w.tolist(), c) == ("float64", [[4] * 4] * 2, None)
    assert (large.shape, large.high, large.nans) == ((3,), 2, 1)
    bundle = rec._repr_mimebundle_()
    assert "data:image/svg+xml" in bundle["text/html"] and "<td>None</td>" in bundle["text/html"]
    assert bundle[MIME_TYPE] == json.loads(FORMAT_1.read_bytes())["display"]["inspector"]
    assert "h₂ = h * c" in rec.to_dot() and "bgcolor" in rec.to_dot()
    rec.save(tmp_path / "a.dot", step=3, round=1)
    assert "Forward, step 3 of" in (tmp_path / "a.dot").read_text(encoding="utf-8")
    assert reloaded(rec, file).findings == rec.findings


def edited(change):
    def edit(content):
        data = json.loads(content)
        change(data)
        return json.dumps(data).encode()

    return edit


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda content: b"", "it is empty"),
        (lambda content: content[:9], "cut short"),
        (lambda content: content[:-3], "cut short"),
        (lambda content: pickle.dumps({"a": 1}), "not JSON"),
        (lambda content: b"[" * 100_000, "not JSON"),
        (lambda content: b"[1, 2]", "other JSON"),
        (lambda content: b'{"version": 7}', "other JSON"),
        (lambda content: b'{"cells": [], "nbformat": 4}', "a notebook"),
        (edited(lambda d: d.update(version=2, text=5)), "a newer tapelab"),
        (edited(lambda d: d.update(version="1")), "its version is '1'"),
        (edited(lambda d: d.pop("unseen")), "unseen is missing"),
        (edited(lambda d: d["findings"][0].update(line="3")), r"findings\[0\].line should be"),
        (edited(lambda d: d["gradients"]["w"].update(shape=[2])), "the gradient of w"),
        (edited(lambda d: d["gradients"]["w"].update(data="AAAA")), "the gradient of w"),
        (edited(lambda d: d["gradients"]["w"].update(dtype="object")), "the gradient of w"),
        (edited(lambda d: d.update(findings=[])), "checksum"),
        (edited(lambda d: d["display"]["inspector"].pop("scenes")), "checksum"),
    ],
)
def test_a_bad_file_is_refused_with_its_name_and_the_cause(rec, file, spoil, cause):
    rec.save(file)
    file.write_bytes(spoil(file.read_bytes()))
    with pytest.raises(ValueError, match=rf"Cannot load .*run\.json: .*{cause}"):
        tapelab.load(file)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_may_be_reformatted(rec, file, encoding):
    rec.save(file)
    data = json.loads(file.read_bytes(), parse_float=lambda t: json.loads(t.removesuffix(".0")))
    text = json.dumps(data, indent=2, sort_keys=True, ensure_ascii=False)
    file.write_text(text, encoding=encoding, newline="\r\n")
    assert str(tapelab.load(file)) == str(rec)


def with_markup(data, key=""):
    if isinstance(data, dict):
        return {k: with_markup(v, k) for k, v in data.items()}
    if isinstance(data, list):
        return [with_markup(item) for item in data]
    is_text = isinstance(data, str) and key not in ("format", "severity", "direction")
    return MARKUP if is_text else data


def test_a_strangers_text_stays_text(file, tmp_path):
    data = with_markup(json.loads(FORMAT_1.read_bytes()))
    file.write_text(json.dumps(data | {"gradients": {}, "checksum": None}))
    rec = tapelab.load(file)
    html = rec._repr_mimebundle_()["text/html"]
    assert html.count("<img") == 1 and "script>" not in html and html.count("&lt;img") > 10
    rec.save(tmp_path / "a.html")
    assert (tmp_path / "a.html").read_text(encoding="utf-8").count("</script>") == 2
    for step in (None, 3):
        rec.save(tmp_path / "a.svg", step=step)
        tags = {node.tag.partition("}")[2] for node in ElementTree.parse(tmp_path / "a.svg").iter()}
        assert "text" in tags and not tags & {"script", "img", "image", "a"}


@pytest.mark.parametrize("name", ["a.json", "a.html", "a.svg", "a.png", "a.dot"])
def test_a_full_disk_leaves_the_old_file_whole(rec, tmp_path, monkeypatch, name):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    (tmp_path / name).write_text("old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match=f"No space left.*{name}"):
        rec.save(tmp_path / name)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_if_one_slide_cannot_be_written_none_is(rec, tmp_path):
    (tmp_path / "a-01.dot").write_text("old")
    (tmp_path / "a-02.dot").mkdir()
    with pytest.raises(IsADirectoryError, match=r"a-02\.dot"):
        rec.save(tmp_path / "a.dot", step="forward")
    assert (tmp_path / "a-01.dot").read_text() == "old" and len(list(tmp_path.iterdir())) == 2


def test_a_link_stays_a_link_and_permissions_stay(rec, file, tmp_path):
    (private := tmp_path / "private.json").touch(0o600)
    file.symlink_to(private)
    rec.save(file)
    assert file.is_symlink() and private.stat().st_mode & 0o777 == 0o600
    assert tapelab.load(private).findings == rec.findings
    rec.save(tmp_path / "new.json")
    (tmp_path / "usual").write_text("")
    assert (tmp_path / "new.json").stat().st_mode == (tmp_path / "usual").stat().st_mode


def test_a_missing_folder_is_named(rec, tmp_path):
    with pytest.raises(FileNotFoundError, match=r"nowhere.run\.json"):
        rec.save(tmp_path / "nowhere" / "run.json")
