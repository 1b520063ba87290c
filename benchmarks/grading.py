"""How long `tapelab grade` takes for a class, from Canvas's zip to the filled-in gradebook.

    python benchmarks/grading.py [--lesson 1] [--students 200] [--keep FOLDER]

Each student has the whole lesson, with right, wrong and missing answers. No two notebooks are the
same, since those would be marked once. It fails if an answer gets a mark that it should not.
"""

import argparse
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
sys.path.insert(0, str(Path(__file__).parent.parent / "lessons"))

from support.downloads import zipped
from support.exercises import Exercise, all_exercises
from support.homework import rows_of
from tapelab.course._files import as_bytes, lessons, not_yet_run, read
from tapelab.course._grading.class_marker import usable_cores
from tapelab.course._homework import Homework

TARGET_SECONDS = 600  # for 200 submissions on two cores


def submission(lesson: Path, exercises: list[Exercise], student: int) -> tuple[bytes, list[bool]]:
    """The notebook, and which of its answers are right."""
    notebook, chance, are_right = not_yet_run(read(lesson)), random.Random(student), []
    for one in exercises:
        kinds = [list(one.right.values()), list(one.wrong.values()), [one.starter]]
        answer = chance.choice(chance.choices(kinds, weights=[6, 3, 1])[0])
        (cell,) = (cell for cell in notebook.cells if cell.source.endswith(one.call))
        cell.source = f"{answer}\n{one.call}"
        are_right.append(answer in kinds[0])
    notebook.metadata["student"] = student
    return as_bytes(notebook), are_right


def measure(lesson: Path, students: int, folder: Path) -> None:
    tasks, known = Homework(lesson).tasks(), all_exercises()
    exercises = [known[task.name] for task in tasks]
    handed = {i: submission(lesson, exercises, i) for i in range(1, students + 1)}
    files = {f"student{i}_{i}_{9000 + i}_{lesson.name}": one[0] for i, one in handed.items()}
    (folder / "all.zip").write_bytes(zipped(files))
    rows = "".join(f"Student {i},{i},A,\n" for i in handed)
    (folder / "book.csv").write_text(f"Student,ID,Section,Lab (1)\nPoints Possible,,,100\n{rows}")

    command = [sys.executable, "-m", "tapelab", "grade", lesson, "all.zip", "--gradebook=book.csv"]
    began = time.perf_counter()
    subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)
    seconds = time.perf_counter() - began
    print(
        f"{lesson.stem}: {students} submissions in {seconds:.0f} s on {usable_cores()} cores "
        f"(target {TARGET_SECONDS} s for 200 on two)"
    )
    marks = {
        int(row["id"]): [float(row[task.name]) == task.points for task in tasks]
        for row in rows_of(folder / "marks" / "marks.csv")
    }
    if mistaken := [i for i, (_, are_right) in handed.items() if marks[i] != are_right]:
        sys.exit(f"These students have the wrong marks: {mistaken}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--lesson", type=int, default=1)
    parser.add_argument("--students", type=int, default=200)
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="to look at the marks")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        (folder := arguments.keep or Path(name)).mkdir(exist_ok=True)
        measure(lessons()[arguments.lesson - 1], arguments.students, folder)
