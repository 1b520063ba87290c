"""The course's exercises, each with right and wrong answers to try its check on.

A lesson holds its solution and a few mistakes. `tests/course/answers/` holds more, under a line
"== name of the check". Each begins "right, what it is:" or "wrong, what it is:". Then comes
either code, or lines of `old => new`, which are replacements to make in the lesson's solution.
"""

import re
import runpy
from dataclasses import dataclass, field
from pathlib import Path
from textwrap import dedent

from build_notebooks import SOURCES, read_cells, tags_of

ANSWERS = Path(__file__).parents[1] / "course" / "answers"
IMPORTS = "import math\nimport numpy as np\n"


@dataclass
class Exercise:
    setup: str
    starter: str
    call: str
    right: dict = field(default_factory=dict)
    wrong: dict = field(default_factory=dict)

    @property
    def name(self):
        return self.call.split('"')[1]

    @property
    def solution(self):
        return self.right["the solution"]

    def verdict(self, answer, folder):
        """What the student sees with this answer in the exercise's cell."""
        (folder / "setup.py").write_text(self.setup, encoding="utf-8")
        (folder / "cell.py").write_text(f"{answer}\nverdict = {self.call}", encoding="utf-8")
        names = runpy.run_path(str(folder / "setup.py"))
        return runpy.run_path(str(folder / "cell.py"), names)["verdict"]


def exercises_of(source):
    setup, found = "", []
    for cell in read_cells(source):
        for tag in tags_of(cell):
            if tag == "setup":
                setup += cell.source.replace("%load_ext tapelab", "") + "\n"
            elif tag == "exercise":
                starter, _, call = cell.source.rpartition("\n")
                found.append(Exercise(setup, starter, call))
            elif tag == "solution":
                found[-1].right["the solution"] = cell.source
            elif tag == "mistake":
                found[-1].wrong[f"mistake {len(found[-1].wrong) + 1}"] = cell.source
    return found


def code_of(entry, solution):
    if " => " not in entry:
        return entry
    for line in entry.splitlines():
        old, new = line.split(" => ")
        assert old in solution, f"The solution no longer has `{old}`."
        solution = solution.replace(old, new)
    return solution


def all_exercises():
    exercises = {one.name: one for source in SOURCES for one in exercises_of(source)}
    for file in sorted(ANSWERS.glob("*.txt")):
        for section in file.read_text(encoding="utf-8").split("\n== ")[1:]:
            name, *parts = re.split(r"^(right|wrong), (.*?):", section, flags=re.MULTILINE)
            exercise = exercises[name.strip()]
            for kind, title, entry in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
                code = code_of(dedent(entry).strip(), exercise.solution)
                getattr(exercise, kind)[title] = IMPORTS + code
    return exercises
