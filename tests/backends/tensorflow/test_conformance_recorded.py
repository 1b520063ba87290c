"""TensorFlow gives its own recorded answers while tapelab watches it."""

import logging

import pytest

import tapelab
from conformance.check import check, load_tf, recorded_cases


@pytest.mark.parametrize(
    ("case", "answer"), [pytest.param(*pair, id=name) for name, pair in recorded_cases().items()]
)
def test_case(case, answer, caplog):
    tf = load_tf(real=True)
    with tapelab.record() as rec:
        assert check(case, tf, answer) is None
    assert str(rec)
    assert [r for r in caplog.records if r.name == "tapelab" and r.levelno >= logging.ERROR] == []
