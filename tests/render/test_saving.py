"""record(), the files that a Recording saves, and users' text in them."""

import base64
import re
from xml.etree import ElementTree

import pytest
from matplotlib.image import imread

import tapelab
from tapelab import tf

AWKWARD = ["损失", "θ", "<b>x</b>", "</script><img src=x>", 'a"b\\', "\\N&lt;", "nul\0esc\x1b"]


@pytest.fixture
def rec():
    with tapelab.record() as rec:
        weights = tf.Variable(tf.ones([3, 4]))
        勾配 = tf.reduce_sum(weights * weights)
        assert 勾配.numpy() == 12
    return rec


def svg_text(svg):
    return "".join(ElementTree.fromstring(svg).itertext())


def test_record_names_locals_and_is_deterministic(rec):
    assert rec.gradients["weights"].numpy().tolist() == [[2] * 4] * 3
    assert "勾配 = tf.reduce_sum(weights * weights)" in str(rec)
    assert not re.search(r"0x|\.py", str(rec))


def test_record_lets_an_error_through_and_keeps_what_it_saw():
    with pytest.raises(ZeroDivisionError), tapelab.record() as rec:
        x = tf.Variable(3.0)
        float(x * x) / 0
    assert rec.gradients["x"].numpy() == 6


def test_an_unfinished_recording_says_so():
    with tapelab.record() as rec, pytest.raises(RuntimeError, match="not finished"):
        str(rec.gradients)


def test_record_without_source_text():
    names = {"tapelab": tapelab, "tf": tf}
    exec("with tapelab.record() as rec:\n x = tf.Variable(3.0)\n y = tf.round(x)", names)
    assert names["rec"].gradients == {"x": None} and names["rec"].findings[0].line == 3


def test_each_form_is_saved(rec, tmp_path):
    for name in ("a.svg", "a.PNG", "a.dot", "a.html"):
        rec.save(tmp_path / name)
    assert "勾配" in svg_text((tmp_path / "a.svg").read_bytes())
    assert (tmp_path / "a.PNG").read_bytes().startswith(b"\x89PNG")
    assert (tmp_path / "a.dot").read_text(encoding="utf-8") == rec.to_dot()
    assert not re.search(r"(src|href)=.?http", (tmp_path / "a.html").read_text(encoding="utf-8"))


def test_another_ending_is_refused_and_nothing_is_overwritten(rec, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(ValueError, match=r"\.svg, \.png, \.dot, \.html"):
        rec.save(tmp_path / "notes.txt")
    assert (tmp_path / "notes.txt").read_text() == "mine"


@pytest.mark.parametrize("name", AWKWARD)
def test_users_text_stays_text(shell, tmp_path, name):
    shell.names["name"] = name
    rec = shell.tape("""
        layer = tf.keras.layers.Dense(1, "tanh", name=name)
        y = tf.keras.Sequential([layer, tf.keras.layers.Dense(1)])(tf.Variable([[1.0]], name=name))
    """)
    shown = re.sub(r"[\0\x1b]", " ", name)
    rec.save(tmp_path / "a.svg")
    assert svg_text((tmp_path / "a.svg").read_bytes()).replace("\xa0", " ").count(shown) == 2
    still = shell.bundle["text/html"]
    assert "<b>x" not in still and still.count("<img") == 1
    assert svg_text(base64.b64decode(re.search(r'base64,([^"]*)', still)[1]))
    rec.save(tmp_path / "a.html")
    assert (tmp_path / "a.html").read_text(encoding="utf-8").count("</script>") == 2


def test_the_still_output_has_the_picture_the_table_and_the_findings(shell):
    shell.tape("x, b = tf.Variable(3.0), tf.Variable(1.0)\nz = x ** 4 + tf.round(b)")
    still = shell.bundle["text/html"]
    assert "<td>108</td>" in still and "<td>None</td>" in still
    assert "data:image/svg+xml" in still and "no gradient for Round" in still


def test_a_saved_heat_map_has_a_row_for_each_of_a_small_matrixs(shell):
    rec = shell.tape("x = tf.Variable(np.tile([[1.0], [-1.0]], (4, 3)))\ny = tf.reduce_sum(x)")
    assert rec.to_dot().count('bgcolor="#2166ac"') == 4 * 3


def test_a_png_keeps_the_rows_of_a_heat_map_apart(tmp_path):
    with tapelab.record() as rec:
        stripes = tf.Variable([[(-1.0) ** row] * 4 for row in range(16)])
        tf.reduce_sum(stripes)
    rec.save(tmp_path / "a.png")
    pixels = (imread(tmp_path / "a.png")[..., :3] * 255).round()
    is_blue = (pixels == (33, 102, 172)).all(-1).any(-1)
    assert (is_blue[1:] & ~is_blue[:-1]).sum() == 8
