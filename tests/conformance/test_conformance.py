"""tapelab gives the answers that were recorded from TensorFlow, whether watched or not."""

import contextlib
import operator
from pathlib import Path

import pytest

import tapelab
from conformance.check import check, recorded_cases
from tapelab import tf
from tapelab.tf._graph.defaults import defaults

HERE = Path(__file__).parent


@pytest.mark.parametrize("recorded", [False, True], ids=["plain", "recorded"])
@pytest.mark.parametrize(
    ("case", "answer"), [pytest.param(*pair, id=name) for name, pair in recorded_cases().items()]
)
def test_case(case, answer, recorded, monkeypatch):
    # A gradient's name can be registered only once in a process.
    monkeypatch.setattr(defaults, "gradients", {})
    with tapelab.record() if recorded else contextlib.nullcontext():
        assert check(case, tf, answer) is None


def test_every_promised_name_is_offered():
    lines = (HERE / "api.txt").read_text().splitlines()
    names = [line.removeprefix("tf.") for line in lines if line.startswith("tf.")]
    missing = []
    for name in names:
        try:
            operator.attrgetter(name)(tf)
        except AttributeError:
            missing.append(name)
    assert names
    assert not missing
