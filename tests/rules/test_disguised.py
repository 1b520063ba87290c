from pathlib import Path

import pytest

from support.shell import programs_in

PROGRAMS = programs_in(Path(__file__).with_name("disguised.txt"))
HEALTHY = [title for title in PROGRAMS if title.startswith("healthy")]


@pytest.mark.parametrize("title", [title for title in PROGRAMS if title not in HEALTHY])
def test_first_finding_is_the_cause(shell, title):
    kind, lines = title.split()[0], PROGRAMS[title].splitlines()
    (marked,) = [number for number, line in enumerate(lines, 2) if line.endswith("# <-")]
    findings = shell.tape(PROGRAMS[title]).findings
    severity = "note" if kind.endswith("?") else "problem"
    told = [(finding.kind, finding.line, finding.severity) for finding in findings]
    assert told[:1] == [(kind.rstrip("?"), marked, severity)], findings
    assert [one for one in told[1:] if one[2] == "problem"] == [], findings


@pytest.mark.parametrize("title", HEALTHY)
def test_healthy_program_has_no_problem(shell, title):
    findings = shell.tape(PROGRAMS[title], "--check").findings
    assert shell.result.success
    assert [f for f in findings if f.severity == "problem" or f.kind == "check-mismatch"] == []
