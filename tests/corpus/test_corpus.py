"""Every program gets the findings of its label, on each engine that can run it.

Runs are costly, so the tests of one program stand together and share its unchanged runs.
"""

import pytest

from corpus.labels import FURTHER_CHECKS, check_label
from corpus.programs import PROGRAMS
from corpus.running import shell_for
from support.shell import told

# By title and engine, the kind, line and severity of each finding in the unchanged program.
_told = {}


def told_unchanged(program, engine):
    if (program.title, engine) not in _told:
        with shell_for(engine, program.setup) as shell:
            _told[program.title, engine] = told(shell.tape(program.code, program.arguments))
    return _told[program.title, engine]


def has_its_label(program, engine):
    with shell_for(engine, program.setup) as shell:
        rec = shell.tape(program.code, program.arguments)
        _told[program.title, engine] = told(rec)
        check_label(program, shell, rec)
        if further_check := FURTHER_CHECKS.get(program.set):
            further_check(program, shell, rec)


def is_told_the_same_as_on_numpy(program, engine):
    assert told_unchanged(program, engine) == told_unchanged(program, "numpy")


def cases():
    for program in PROGRAMS:
        for engine in program.engines:
            checks = [has_its_label]
            if engine == "tensorflow" and program.set == "pitfalls":
                checks.append(is_told_the_same_as_on_numpy)
            marks = [pytest.mark.tensorflow] if engine == "tensorflow" else []
            for check in checks:
                name = f"{program.title} - {engine} - {check.__name__}"
                yield pytest.param(check, program, engine, id=name, marks=marks)


@pytest.mark.parametrize(("check", "program", "engine"), list(cases()))
def test_program(check, program, engine):
    check(program, engine)
