"""`tapelab grade`"""

import argparse
import math
import signal
import sys

from tapelab.cli.arguments import DEFAULT, path, positive
from tapelab.common.bad_input import BadInput
from tapelab.course._grading.gradebook.layouts import Gradebook, gradebook_in
from tapelab.course._grading.gradebook.table import Table
from tapelab.course._grading.grading import Options, grade


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("notebook", type=path, metavar="NOTEBOOK", help="your own copy, beside its checks")
    add("submissions", type=path, metavar="SUBMISSIONS", help="the platform's zip, or a folder")
    add("--output", type=path, default="marks", metavar="FOLDER", help=DEFAULT)
    add("--gradebook", type=path, metavar="CSV", help="the platform's, to fill in a copy of it")
    add("--column", metavar="NAME", help="of the gradebook; default: the notebook's")
    add("--out-of", type=_points, metavar="POINTS", help="full marks there; default: as it says")
    add("--time-limit", type=positive, default=120, metavar="SECONDS", help=f"for each; {DEFAULT}")
    add("--seed", type=positive, help="to repeat the inputs of an earlier run")
    add("--data", type=path, nargs="+", default=[], metavar="PATH", help="what the notebook reads")
    add(
        "--jobs", type=positive, metavar="N", help="submissions at once; default: one for each core"
    )
    add("--no-sandbox", action="store_true", help="run them unconfined: only inside a container")


def main(arguments: argparse.Namespace) -> int:
    options = Options(
        arguments.output,
        arguments.time_limit,
        arguments.seed,
        arguments.data,
        confined=not arguments.no_sandbox,
        jobs=arguments.jobs,
    )
    # Being told to end is like Ctrl-C: the submissions that are running are stopped too.
    handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        grade(arguments.notebook, arguments.submissions, _gradebook(arguments), options)
    except KeyboardInterrupt:
        print("\nStopped. What was marked is kept, and the same command goes on.", file=sys.stderr)
        return 130
    finally:
        signal.signal(signal.SIGTERM, handler)
    return 0


def _gradebook(arguments: argparse.Namespace) -> Gradebook | None:
    if arguments.gradebook:
        table = Table(arguments.gradebook)
        return gradebook_in(table, arguments.notebook.stem, arguments.column, arguments.out_of)
    if arguments.column or arguments.out_of:
        raise BadInput("--column and --out-of describe a gradebook. Give it with --gradebook.")
    return None


def _points(word: str) -> float:
    if not word.replace(".", "", 1).isdecimal() or not 0 < float(word) < math.inf:
        raise argparse.ArgumentTypeError(f"{word!r} is not a number above 0")
    return float(word)
