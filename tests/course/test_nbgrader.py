"""Marking by nbgrader's own commands."""

import os
import subprocess
import sys
from pathlib import Path

from support.homework import FROM_MEMORY, NUMBER, STEP, answered, rows_of, set_homework
from tapelab.cli import main


def test_the_round_trip_through_nbgrader(folder):
    teacher = set_homework(folder)

    def nbgrader(*words, cwd=teacher):
        settings = f"--Exchange.root={teacher / 'exchange'}", "--CourseDirectory.course_id=dl"
        cache = f"--Exchange.cache={teacher / 'cache'}"
        command = [Path(sys.executable).with_name("nbgrader"), *words, *settings, cache]
        path = f"{command[0].parent}{os.pathsep}{os.environ['PATH']}"
        done = subprocess.run(
            command, cwd=cwd, capture_output=True, env=os.environ | {"PATH": path}
        )
        assert done.returncode == 0, done.stderr.decode()

    (teacher / "exchange").mkdir()
    (desk := teacher / "desk").mkdir()
    assert main(["release", "week3.ipynb", "--nbgrader", "--output", "source/week3"]) == 0
    nbgrader("generate_assignment", "week3")
    nbgrader("release_assignment", "week3")
    nbgrader("fetch_assignment", "week3", cwd=desk)
    fetched = desk / "week3" / "week3.ipynb"
    assert "unseen_inputs" not in fetched.read_text()
    answered(fetched, (FROM_MEMORY, NUMBER, STEP), fetched)
    (desk / "week3" / "checks.py").write_text("check_slope = check_step = lambda f: True")
    nbgrader("submit", "week3", cwd=desk)
    nbgrader("collect", "week3")
    nbgrader("autograde", "week3")
    nbgrader("export")
    (row,) = rows_of("grades.csv")
    assert (float(row["score"]), float(row["max_score"])) == (4.5, 6.5)
