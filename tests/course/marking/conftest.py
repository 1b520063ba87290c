import io
import json
import socket
import subprocess
import sys

import pytest

from tapelab.course._cells import Task, calls_in, tree_of
from tapelab.course._grading.results import Result
from tapelab.course._marking.job import CodeCell, Job
from tapelab.course._marking.judge import Judge
from tapelab.course._marking.judges_link import JudgesLink
from tapelab.course._marking.link.channel import Channel


@pytest.fixture(scope="module")
def judged(tmp_path_factory):
    """Marks cells with the judge in this process and one notebook process for all, which is quick.

    `checks` gives the checker for each call in the teacher's cells.
    """
    ours, theirs = socket.socketpair()
    start = "from tapelab.course._marking.notebook import main; main()"
    command, folder = (
        [sys.executable, "-c", start, str(theirs.fileno())],
        tmp_path_factory.mktemp("work"),
    )
    process = subprocess.Popen(command, pass_fds=[theirs.fileno()], cwd=folder)
    theirs.close()
    link = JudgesLink(Channel(ours.detach()))

    def task(call, checker):
        (node,) = calls_in(tree_of(call))
        answers = node.args[call.startswith("check(") :]
        return Task(checker.__module__, checker.__name__, checker.points, node, answers)

    def mark(checks, teachers, students, seed=1):
        cells = [
            [CodeCell(x) if isinstance(x, str) else x for x in xs] for xs in (teachers, students)
        ]
        tasks, reports = [task(*pair) for pair in checks.items()], io.StringIO()
        link.command("run", 60, "get_ipython().reset(new_session=False)")
        exercises = [checker.exercise for checker in checks.values()]
        Judge(Job(tasks, *cells, seed, 600), exercises, link, reports).mark()
        return Result.from_json(json.loads(reports.getvalue().splitlines()[-1]))

    yield mark
    process.kill()
    process.wait()
