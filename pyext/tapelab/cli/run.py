"""`tapelab run`: its options, and the report once the program has ended."""

import argparse
import os
import re
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TextIO

from tapelab.cli.arguments import output_file, path, positive
from tapelab.cli.running.fixing import Fixing
from tapelab.cli.running.progress import ProgressLine
from tapelab.cli.running.script import Script, find_module, find_script
from tapelab.cli.running.watched_run import INTERRUPTED, Ending, WatchedRun
from tapelab.common.bad_input import BadInput
from tapelab.recording import file_format
from tapelab.recording.project_settings import ProjectSettings, settings_for
from tapelab.recording.recorder import Options
from tapelab.recording.results import LiveResults
from tapelab.recording.safe_write import write_whole
from tapelab.recording.verdict import Verdict
from tapelab.render.pages import offline_page
from tapelab.render.terminal import own_stderr, printable_here, takes_colour
from tapelab.render.view_json.opening import opened_on_first_finding
from tapelab.trace.training.requests import step_requests

SOUND, PROBLEM, WRONG_USAGE, NOTHING_EXAMINED = 0, 1, 2, 3
_TAKE_A_VALUE = ("--steps", "--html", "--json", "--ignore", "--experiments", "--examine")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.allow_abbrev = False
    parser.usage = "%(prog)s [options] (SCRIPT | -m MODULE) [its arguments]"
    parser.epilog = (
        "All that follows the script or the module belongs to it. The exit status is 0 if steps "
        "were examined and there is no problem, 1 for a problem, 2 for wrong usage, and 3 if "
        "nothing was examined. [tool.tapelab] in pyproject.toml may set ignore, steps and "
        "experiments."
    )
    add = parser.add_argument
    add("-m", dest="module", metavar="MODULE", help="run a module, as `python -m` does")
    add("--steps", type=positive, metavar="N", help="stop the program after N training steps")
    add("--html", type=path, metavar="FILE", help="write the inspector, on the first finding")
    add("--json", type=path, metavar="FILE", help="write the recording, for `tapelab compare`")
    add("--ignore", action="append", default=[], metavar="KIND", help="leave out such findings")
    add("--experiments", type=_seconds, metavar="SECONDS", help="their time limit; 0 for none")
    add(
        "--examine",
        action="append",
        default=[],
        metavar="STEP",
        help="also examine this step, such as 120, or 3:17 for epoch 3, batch 17",
    )
    add = parser.add_mutually_exclusive_group().add_argument
    add("--diff", action="store_true", help="try the fixes, and print those that work as a patch")
    add("--fix", action="store_true", help="try the fixes, and write those that work")


def _seconds(word: str) -> float:
    if not re.fullmatch(r"(\d+\.?\d*|\.\d+)s?", word):
        raise argparse.ArgumentTypeError(f"{word!r} is not a number of seconds")
    return float(word.removesuffix("s"))


def parse(parser: argparse.ArgumentParser, words: list[str]) -> argparse.Namespace:
    """argparse cannot be told that our options end at the script's name, or after `-m MODULE`."""
    ours, rest = [], list(words)
    while rest and rest[0].startswith("-") and rest[0] != "-":
        if (word := rest.pop(0)) == "--":
            break
        ours.append(word)
        if rest and word in (*_TAKE_A_VALUE, "-m"):
            ours.append(rest.pop(0))
        if word.startswith("-m"):
            break
        while word in ("--ignore", "--examine") and len(rest) > 1 and _is_in_a_list(rest[0]):
            ours += [word, rest.pop(0)]
    arguments = parser.parse_args(ours, argparse.Namespace(rest=rest))
    if arguments.module is None and not rest:
        parser.error("name a script, or a module with -m")
    return arguments


def _is_in_a_list(word: str) -> bool:
    """Whether it looks like kinds or steps, and not like the script."""
    return bool(re.fullmatch(r"\w[\w,:-]*", word)) and not os.path.exists(word)


def main(arguments: argparse.Namespace) -> int:
    script = _script(arguments)
    json = output_file("--json", arguments.json, [script.file])
    html = output_file("--html", arguments.html, filter(None, [script.file, json]))
    output = _Output(own_stderr(), Path.cwd(), html, json)
    progress = ProgressLine(output.stream)
    try:
        settings = settings_for(script.file)
        options = _options(arguments, settings, progress)
    except ValueError as error:
        raise BadInput(error) from None
    steps, fixing = arguments.steps or settings.steps, None
    if arguments.diff or arguments.fix:
        fixing = Fixing(script, options, steps, output.say, writes=arguments.fix)
    run = WatchedRun(script, options, steps)
    return run.run(then=partial(_report, run, progress, output, fixing))


def _script(arguments: argparse.Namespace) -> Script:
    if arguments.module is not None:
        return find_module(arguments.module, arguments.rest)
    return find_script(arguments.rest[0], arguments.rest[1:])


def _options(
    arguments: argparse.Namespace, settings: ProjectSettings, progress: ProgressLine
) -> Options:
    kinds = " ".join(arguments.ignore).replace(",", " ").split()
    seconds = settings.experiments if arguments.experiments is None else arguments.experiments
    steps = step_requests(" ".join(arguments.examine))
    return Options(
        ignore=[*settings.ignore, *kinds],
        experiments=seconds,
        progress=progress.update,
        examine=steps,
    )


@dataclass(frozen=True)
class _Output:
    stream: TextIO
    folder: Path  # the working folder at the start
    html: Path | None
    json: Path | None

    def say(self, text: str) -> None:
        print(printable_here(text, self.stream), file=self.stream, flush=True)


def _report(
    run: WatchedRun, progress: ProgressLine, output: _Output, fixing: Fixing | None, ending: Ending
) -> int:
    output.say("")  # a progress bar may have left its line unfinished
    with progress:
        results = run.results()
    if results is None:  # a bug of ours, whose traceback has been printed
        output.say("tapelab: Nothing was examined.")
        return ending.status or NOTHING_EXAMINED
    failures = _write_files(results, output)
    verdict = Verdict(results)
    report = verdict.text(output.folder, takes_colour(output.stream), ending.sentence)
    output.say("\n".join([report, *failures]))
    if fixing and ending.status != INTERRUPTED and fixing.finish(results.findings):
        return WRONG_USAGE if failures else SOUND
    if ending.status:
        return ending.status
    if verdict.has_problem:
        return PROBLEM
    if failures:
        return WRONG_USAGE
    return SOUND if verdict.has_examined else NOTHING_EXAMINED


def _write_files(results: LiveResults, output: _Output) -> list[str]:
    """Returns a line for each that failed, as one does if the script has deleted its folder."""
    contents: dict[Path, bytes] = {}
    failures = []
    if output.json:
        contents[output.json] = file_format.dumps(results.complete())
    if output.html and results.display is None:
        failures.append(f"tapelab: Cannot write {output.html}: the inspector could not be drawn.")
    elif output.html:
        contents[output.html] = offline_page(opened_on_first_finding(results.view)).encode()
    for file, content in contents.items():
        try:
            write_whole({file: content})
        except OSError as error:
            failures.append(f"tapelab: Cannot write {file}: {error.strerror}.")
    return failures
