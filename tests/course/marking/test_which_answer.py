"""Which of a notebook's cells holds the answer that counts."""

import pytest

from tapelab.course import exercise, expect
from tapelab.course._marking.job import CodeCell

CHECKS = {
    "check_double(double)": exercise()(lambda double: expect(double(4), 8)),
    "check_first(result)": exercise()(lambda result: expect(result, [1])),
    "check_second(result)": exercise()(lambda result: expect(result, [2])),
    "check_rate(rate)": exercise()(lambda rate: expect(rate, 3)),
}
D, F, S, R = (f"\n{call}" for call in CHECKS)
SETUP = "check_double = check_first = check_second = check_rate = id"
EXAMPLE = CodeCell("rate = 0.1  # an example", id="example")
STARTERS = f"def double(x):\n    return ...{D}", f"result = ...{F}", f"result = ...{S}"
DOUBLE, FIRST, SECOND = "def double(x):\n    return 2 * x", "result = [1]", "result = [2]"
TRIPLE, RATE = DOUBLE.replace("2", "3"), f"rate = 3{R}"
REST = FIRST + F, SECOND + S, RATE
LETTERS = {"correct": "c", "wrong": "w", "unattempted": "u", "syntax error": "s"}

NOTEBOOKS = {
    "in place": ([DOUBLE + D, *REST, EXAMPLE], "cccc"),
    "below": ([STARTERS[0], DOUBLE, STARTERS[1], FIRST, STARTERS[2], SECOND, RATE], "cccc"),
    "above": ([DOUBLE, STARTERS[0], *REST], "cccc"),
    "mended at the end": ([TRIPLE + D, *REST, DOUBLE], "cccc"),
    "spoiled below": ([DOUBLE + D, TRIPLE, *REST], "wccc"),
    "spoiled with a check": ([DOUBLE + D, *REST, TRIPLE + D], "wccc"),
    "a starter pasted again": ([DOUBLE + D, STARTERS[0], *REST], "cccc"),
    "tried out": ([DOUBLE + D, "double = double(5)", *REST], "cccc"),
    "one of two that share a name": ([DOUBLE + D, STARTERS[1], SECOND + S, RATE], "cucc"),
    "the other of them": ([DOUBLE + D, FIRST + F, STARTERS[2], RATE], "ccuc"),
    "all checked again": ([DOUBLE + D, *REST, EXAMPLE, D + F + S + R], "cccc"),
    "all in one cell": (["\n".join([DOUBLE + D, *REST])], "cccc"),
    "checks in cells of their own": ([DOUBLE, D, FIRST, F, SECOND, S, RATE], "cccc"),
    "an example was edited": ([DOUBLE + D, *REST, CodeCell("rate = 9", id="example")], "cccc"),
    "a name in another exercise": ([DOUBLE + D, *REST[:2], f"double = abs\n{RATE}"], "cccc"),
    "another name": (["twice = lambda x: x + x\ncheck_double(twice)", *REST], "cccc"),
    "a helper below": (
        [f"def double(x): return twice(x){D}", "def twice(x): return x + x"],
        "cuuu",
    ),
    "a constant mended": ([f"K = 3\ndouble = lambda x: K * x{D}", "K = 2", D], "cuuu"),
    "a constant reused": ([f"K = 2\ndouble = lambda x: K * x{D}", "K = 5", *REST], "cccc"),
    "filled in below": ([DOUBLE + D, f"result = []{F}", "result.append(1)", *REST[1:]], "cccc"),
    "no checks left": ([DOUBLE, "rate = 3"], "cuuc"),
    "a syntax error": ([f"def double(x)\n    return 2 * x{D}", *REST], "sccc"),
    "one below": ([STARTERS[0], "def double(x):\nreturn 2 * x", *REST], "sccc"),
    "one that was mended": ([f"def double(x:{D}", DOUBLE, *REST], "cccc"),
    "one after a right answer": ([DOUBLE + D, "def double(x:", *REST], "cccc"),
    "one that only compiling finds": ([f"double = 2\nreturn double{D}", *REST], "sccc"),
    "an error": ([DOUBLE + D, *REST[:2], f"rate = 1 / 0{R}"], "cccw"),
    "magics": (
        [
            "%load_ext tapelab\n%matplotlib inline\n!pip install tapelab\n%pip install -q numpy",
            f"%%tape --view flow\n{DOUBLE}{D}",
            f"%%time\n{FIRST}{F}",
            f"import asyncio\nresult = await asyncio.sleep(0, [2]){S}",
            f"%%capture\nlines = !echo 3\n%time rate = int(lines[0]){R}",
        ],
        "cccc",
    ),
    "a named tape": (
        [
            "from tapelab import tf",
            "%%tape kept --persistent --save rec\nw = tf.Variable(1.5)\ny = w * w",
            f"rate = kept.gradient(y, w){R}",
            f"result = [len(rec.gradients)]{F}",
        ],
        "ucuc",
    ),
}


def marked(judged, cells):
    return judged(CHECKS, [SETUP, *STARTERS, f"rate = ...{R}", EXAMPLE], [SETUP, *cells])


@pytest.mark.parametrize("name", NOTEBOOKS)
def test_the_last_answer_counts(name, judged):
    cells, wanted = NOTEBOOKS[name]
    result = marked(judged, cells)
    assert "".join(LETTERS[one.status] for one in result.exercises) == wanted, result
    assert result.status == ("syntax error" if "s" in wanted else "marked")


def test_the_code_is_that_of_the_answer_that_counts(judged):
    assert marked(judged, [STARTERS[0], TRIPLE, *REST]).exercises[0].code == TRIPLE


def test_a_syntax_error_is_given_with_its_line(judged):
    result = marked(judged, [f"def double(x):\n    return 2 *{D}"])
    assert result.exercises[0].message == "SyntaxError. Line 2: invalid syntax."


@pytest.mark.parametrize("cells", [["print(1)"], ["rate = 0.5", "check_other(rate)"]])
def test_another_assignment_is_told_from_an_empty_one(cells, judged):
    assert marked(judged, cells).status == "another assignment"
    assert marked(judged, STARTERS).status == "marked"
