"""`tapelab release`"""

import argparse

from tapelab.cli.arguments import DEFAULT, add_notebooks, path
from tapelab.course import _files
from tapelab.course._release import students_copies
from tapelab.course._withholding import unchecked_in


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_notebooks(parser)
    parser.add_argument("--output", type=path, default="students", metavar="FOLDER", help=DEFAULT)
    parser.add_argument("--nbgrader", action="store_true", help="make a source for nbgrader")


def main(arguments: argparse.Namespace) -> int:
    copies = students_copies(arguments.paths, arguments.output, arguments.nbgrader)
    files = {arguments.output / place: content for place, content in copies.items()}
    _files.write_new(files)
    print(*(f"Wrote {file}" for file in files), sep="\n")
    if unchecked := [name for content in files.values() for name in unchecked_in(content)]:
        names = ", ".join(unchecked)
        print(f"To keep their answers secret, these give no verdict until the marking: {names}")
    return 0
