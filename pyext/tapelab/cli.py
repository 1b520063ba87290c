"""The `tapelab` command."""

import argparse
import io
import os
import signal
import subprocess
import sys
from collections.abc import Sequence
from importlib.metadata import version
from itertools import takewhile
from pathlib import Path

from tapelab.course import _copying, _files

DEFAULT_FOLDER = "tapelab-course"
_COMMANDS = ("lab", "copy", "test", "export", "release", "grade", "site")


def main(words: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a pipe on Windows cannot take every name
        sys.stdout.reconfigure(errors="backslashreplace")
    arguments = _parse(list(sys.argv[1:] if words is None else words))
    try:
        return int(arguments.run(arguments))
    except _files.BadInput as error:
        print(f"tapelab: {error}", file=sys.stderr)
    except OSError as error:
        print(f"tapelab: {error.filename}: {error.strerror}.", file=sys.stderr)
    return 2


def _parse(words: list[str]) -> argparse.Namespace:
    parser = _parser()
    if {"-h", "--help", "--version"} & set(words):
        return parser.parse_args(words)
    # The folder comes before JupyterLab's options, so `--port 9000` names no folder.
    ours = list(takewhile(lambda word: not word.startswith("-"), words))
    options = words[len(ours) :]
    if len(ours) <= 1 and not set(ours) & set(_COMMANDS):
        ours = ["lab", *ours]
    if ours[0] != "lab":
        return parser.parse_args(words)
    language = argparse.ArgumentParser(prog="tapelab", add_help=False, allow_abbrev=False)
    _add_language(language)
    chosen, rest = language.parse_known_args(options)
    ours.append(f"--language={chosen.language}")
    return parser.parse_args(ours, argparse.Namespace(for_jupyter=rest))


def _add_language(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--language", choices=_copying.LANGUAGES, default="en", help="of the text")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="tapelab",
        description="A course on gradient tapes, and tools for teaching your own.",
        epilog="With no command, `tapelab [FOLDER]` is `tapelab lab [FOLDER]`.",
    )
    parser.add_argument("--version", action="version", version=f"tapelab {version('tapelab')}")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)

    def command(name: str, run: object, text: str) -> argparse.ArgumentParser:
        added = commands.add_parser(name, help=text, description=text)
        added.set_defaults(run=run)
        return added

    lab = command("lab", _lab, "Copy the course to a folder and open it in JupyterLab.")
    lab.epilog = "Options after the folder, such as --no-browser, go to JupyterLab."
    copy = command("copy", _copy, "Copy the course to a folder. Nothing is overwritten.")
    for one in (lab, copy):
        _add_language(one)
        one.add_argument(
            "folder",
            nargs="?",
            type=_path,
            # A student who comes back from inside their folder wants no second copy in it.
            default="." if Path.cwd().name == DEFAULT_FOLDER else DEFAULT_FOLDER,
            metavar="FOLDER",
            help="default: %(default)s",
        )
    test = command("test", _test, "Run notebooks and compare their outputs with the stored ones.")
    export = command("export", _export, "Make HTML handouts, without cells tagged `solution`.")
    release = command("release", _release, "Make the students' copy, with the modules it imports.")
    for one in (test, export, release):
        one.add_argument(
            "paths", nargs="+", type=_path, metavar="PATH", help="a notebook, or a folder of them"
        )
    export.add_argument(
        "--output", type=_path, metavar="FOLDER", help="default: beside each notebook"
    )
    release.add_argument(
        "--output", type=_path, default="students", metavar="FOLDER", help="default: %(default)s"
    )
    release.add_argument("--nbgrader", action="store_true", help="make a source for nbgrader")
    _add_grading(command("grade", _grade, "Run a folder of submissions, and write their marks."))
    site = command("site", _site, "Build a website on which notebooks run with nothing installed.")
    site.add_argument("folder", type=_path, metavar="FOLDER", help="where the site goes")
    site.add_argument(
        "--notebooks", type=_path, nargs="+", metavar="PATH", help="default: the course"
    )
    site.add_argument("--pyodide", metavar="PATH", help="a release of it; default: download one")
    _add_language(site)
    return parser


def _add_grading(grade: argparse.ArgumentParser) -> None:
    add, default = grade.add_argument, "default: %(default)s"
    add("notebook", type=_path, metavar="NOTEBOOK", help="your own copy, beside its checks")
    add("submissions", type=_path, metavar="FOLDER", help="a file or a folder for each student")
    add("--output", type=_path, default="marks", metavar="FOLDER", help=default)
    add("--time-limit", type=_positive, default=120, metavar="SECONDS", help=f"for each; {default}")
    add("--seed", type=_positive, help="to repeat the inputs of an earlier run")
    add("--data", type=_path, nargs="+", default=[], metavar="PATH", help="what the notebook reads")


def _positive(word: str) -> int:
    if not word.isdecimal() or not int(word):
        raise argparse.ArgumentTypeError(f"{word!r} is not a whole number above 0")
    return int(word)


def _path(word: str) -> Path:
    return Path(os.path.expanduser(word))


def _copy(arguments: argparse.Namespace) -> int:
    copied = len(_copying.copy_course(arguments.folder, arguments.language))
    kept = len(_files.lessons()) - copied
    note = f" Kept the {kept} already there, untouched." if kept else ""
    print(f"Copied {copied} lesson{'s' * (copied != 1)} to {arguments.folder}.{note}", flush=True)
    return 0


def _lab(arguments: argparse.Namespace) -> int:
    _copy(arguments)
    lesson = _copying.current_lesson(arguments.folder)
    # -P, or a student's own random.py in the folder would be imported by the server.
    command = [sys.executable, "-P", "-m", "jupyterlab", f"--LabApp.default_url=/lab/tree/{lesson}"]
    # Jupyter refuses root, which is what a container is. It keeps to loopback and its token.
    if hasattr(os, "geteuid") and os.geteuid() == 0 and "--allow-root" not in arguments.for_jupyter:
        command.append("--allow-root")
    with subprocess.Popen([*command, *arguments.for_jupyter], cwd=arguments.folder) as server:
        # Ctrl-C reaches JupyterLab by itself, which asks before it stops.
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        signal.signal(signal.SIGTERM, lambda number, frame: server.terminate())
    return server.returncode


def _test(arguments: argparse.Namespace) -> int:
    from tapelab.course._testing import run_nbval  # pytest is slow to import

    return run_nbval(_files.find(arguments.paths))


def _export(arguments: argparse.Namespace) -> int:
    from tapelab.course._handouts import export  # nbconvert is slow to import

    for notebook, place in _files.placed(arguments.paths).items():
        page = (arguments.output / place if arguments.output else notebook).with_suffix(".html")
        export(notebook, page)
        print(f"Wrote {page}")
    return 0


def _release(arguments: argparse.Namespace) -> int:
    from tapelab.course._release import students_copies  # IPython is slow to import

    copies = students_copies(arguments.paths, arguments.output, arguments.nbgrader)
    files = {arguments.output / place: content for place, content in copies.items()}
    _files.write_new(files)
    print(*(f"Wrote {file}" for file in files), sep="\n")
    return 0


def _grade(arguments: argparse.Namespace) -> int:
    from tapelab.course._grading.grading import grade

    options = arguments.output, arguments.time_limit, arguments.seed, arguments.data
    grade(arguments.notebook, arguments.submissions, *options)
    return 0


def _site(arguments: argparse.Namespace) -> int:
    from tapelab.course._release import students_copies
    from tapelab.course._site.building import build

    if arguments.notebooks:
        contents = students_copies(arguments.notebooks, arguments.folder)
    else:
        contents = {
            Path(name): text for name, text in _copying.course_in(arguments.language).items()
        }
    build(arguments.folder, contents, arguments.pyodide)
    print(
        f"Built {arguments.folder}. To try it: python -m http.server --directory {arguments.folder}"
    )
    return 0
