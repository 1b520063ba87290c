"""The part of grading that runs beside a student's code."""

import importlib
import json
from collections.abc import Callable, Sequence
from typing import Any

from tapelab.course._checking.inputs import unseen_inputs


class CheckRunner:
    """It is made before the student's first cell, so the checks that it holds are the teacher's."""

    def __init__(self, checks: Sequence[tuple[str, str]], seed: int) -> None:
        self._checks = [getattr(importlib.import_module(module), name) for module, name in checks]
        self._seed = seed

    def __call__(self, index: int, answers: Callable[[], Sequence[Any]]) -> str:
        try:
            given = answers()
        except NameError as error:
            return json.dumps(["unattempted", f"The notebook does not define `{error.name}`."])
        with unseen_inputs(self._seed):
            verdict = self._checks[index](*given)
        return json.dumps([verdict.status, verdict.message])
