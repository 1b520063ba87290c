"""Faults rebuilt from public bug reports. Their `lines` count from 1, and are model-labelled."""

import json
from pathlib import Path

import pytest

from support.shell import problems

PROGRAMS = json.loads(Path(__file__).with_name("bug_reports.json").read_text())
KINDS = {
    "gradcam-saturated-softmax": "flat-region",
    "source-is-concatenated-copy": "source-is-a-copy",
    "symbolic-layer-output-as-source": "symbolic-tensor",
    "activation-from-second-call": "source-from-another-call",
    "straight-through-paths-cancel": "paths-cancel",
    "intermediate-across-tf-function": "function-boundary",
    "weights-concatenated-in-build": "computed-before-tape",
    "plain-variables-untracked-by-layer": "untracked-variable",
    "numpy-function-in-lambda-layer": "op-without-gradient",
    "discriminator-stays-frozen": "frozen-model",
    "segmentation-softmax-twice": "probabilities-as-logits",
    "labels-broadcast-against-column": "label-broadcast",
    "crossentropy-arguments-swapped": "swapped-arguments",
    "regularizers-left-out-of-loss": "regularisation-left-out",
} | {program["id"]: "singular-point" for program in PROGRAMS if program["symptom"] == "nan"}


def each(programs):
    return pytest.mark.parametrize("program", programs, ids=lambda program: program["id"])


@each(PROGRAMS)
def test_the_culprits_line_comes_first(shell, program):
    (first, *others) = problems(shell.tape("\n".join(program["code"])))
    assert (first.kind, others) == (KINDS[program["id"]], [])
    assert first.line - 1 in program["lines"]
    error = shell.result.error_in_exec
    assert (error and type(error).__name__) == program.get("raises")


@each(PROGRAMS)
def test_the_fixed_twin_has_no_problem(shell, program):
    rec = shell.tape("\n".join(program["fixed_code"]))
    assert shell.result.success and problems(rec) == [] and rec.gradients
