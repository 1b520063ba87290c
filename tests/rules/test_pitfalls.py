"""The plain form of each mistake. `outcome` and `fixed_value` were recorded from TensorFlow;
`kind` and `lines` (from 1, best first) are model-labelled."""

import json
from pathlib import Path

import numpy as np
import pytest

PROGRAMS = json.loads(Path(__file__).with_name("programs.json").read_text())
FAULTY = [program for program in PROGRAMS if program["kind"] != "healthy"]


def each(programs):
    return pytest.mark.parametrize("program", programs, ids=lambda program: program["id"])


def text(code):
    return code if isinstance(code, str) else "\n".join(code)


def outcome(shell):
    if error := shell.result.error_in_exec:
        return f"raises:{type(error).__name__}"
    if shell.names["grad"] is None:
        return "none"
    grad = shell.names["grad"].numpy()
    kinds = {"nan": np.isnan(grad).any(), "inf": np.isinf(grad).any(), "zero": not grad.any()}
    return next((kind for kind, holds in kinds.items() if holds), "value")


@each(FAULTY)
@pytest.mark.parametrize("arguments", ["", "--check"])
def test_first_finding_has_the_kind_and_the_line(shell, program, arguments):
    rec = shell.tape(text(program["code"]), arguments)
    first = rec.findings[0]
    assert outcome(shell) == program["outcome"]
    assert first.kind == program["kind"]
    assert first.line - 1 in program["lines"]
    assert first.message in str(rec) and first.fix in str(rec)
    assert shell.view["findings"][0]["message"] == first.message


@each(PROGRAMS)
def test_mended_or_healthy_program_has_no_problem(shell, program):
    rec = shell.tape(text(program["fixed_code"]), "--check")
    assert [finding for finding in rec.findings if finding.severity == "problem"] == []
    np.testing.assert_allclose(shell.names["grad"], program["fixed_value"], rtol=1e-4, atol=1e-5)
