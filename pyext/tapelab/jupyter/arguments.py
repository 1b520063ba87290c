"""The arguments of %%tape, and one-line errors for those that are misspelt."""

import difflib
import keyword
import re
from argparse import Namespace
from collections.abc import Callable
from typing import Any, TypeVar

from IPython.core.error import UsageError
from IPython.core.magic_arguments import MagicArgumentParser, argument, magic_arguments

from tapelab.jupyter.notebook_names import did_you_mean
from tapelab.recording.recorder import VIEWS, Options
from tapelab.trace.training.requests import MOST_REQUESTS, step_requests

F = TypeVar("F", bound=Callable[..., Any])


def _seconds(text: str) -> float:
    if not re.fullmatch(r"(\d+\.?\d*|\.\d+)s?", text):
        raise UsageError(f"--experiments takes a number of seconds, and not {text}.")
    return float(text.removesuffix("s"))


_SWITCH = {"action": "store_true"}
_SEVERAL = {"nargs": "+", "action": "extend", "metavar": "A", "default": []}
_OPTIONS: dict[str, tuple[dict[str, Any], str]] = {
    "--persistent": (_SWITCH, "Make the cell's tape persistent."),
    "--watch": (_SEVERAL, "Watch these tensors from earlier cells."),
    "--target": (
        {"metavar": "T"},
        "Differentiate T. Default: the cell's last expression, else its last assignment, "
        "if that is a float tensor; else the last one computed.",
    ),
    "--wrt": (
        _SEVERAL,
        "The sources to show, intermediates included. Default: all that are watched.",
    ),
    "--view": (
        {"metavar": "|".join(VIEWS)},
        "The tab that opens, and what the text form includes.",
    ),
    "--examine": (
        _SEVERAL | {"metavar": "STEP"},
        f"Also examine these training steps, up to {MOST_REQUESTS}: 120, or 3:17 for epoch 3, "
        "batch 17.",
    ),
    "--check": (_SWITCH, "Compare each gradient with finite differences."),
    "--practice": (_SWITCH, "Hide the gradients, and ask for the backward pass node by node."),
    "--ignore": (
        _SEVERAL | {"metavar": "KIND"},
        "Leave out findings of these kinds, such as never-updated.",
    ),
    "--experiments": (
        {"metavar": "SECONDS", "type": _seconds},
        "How long the experiments on a model that learns badly may take. 0 turns them off.",
    ),
    "--static": (_SWITCH, "No live widget, for front ends and exports that want none."),
    "--save": ({"metavar": "REC"}, "Bind the Recording to REC, also when the cell raises."),
}


def with_arguments(magic: F) -> F:
    """Give the magic its parser, which also writes `%%tape?`."""
    for option, (settings, text) in reversed(_OPTIONS.items()):
        magic = argument(option, help=text, **settings)(magic)
    magic = argument("name", nargs="?", metavar="NAME", help="Bind the cell's tape to NAME.")(magic)
    magic = magic_arguments(name="%tape")(magic)
    magic.parser.allow_abbrev = False  # type: ignore[attr-defined]
    return magic


def parse(parser: MagicArgumentParser, line: str, body: str) -> tuple[Namespace, Options]:
    # Commas between names, a comment, and the dashes that word processors make are all fine.
    words = re.sub(r"(?<!\S)[–—]-?", "--", line.partition("#")[0]).replace(",", " ").split()
    for option in (word.partition("=")[0] for word in words):
        if option.startswith("-") and option not in _OPTIONS and not option[1:].isdigit():
            raise UsageError(
                f"%%tape has no option {option}.{did_you_mean(option, _OPTIONS, True)}"
            )
    _refuse_forgotten_dashes(words, body)
    arguments: Namespace = parser.parse_args(words)
    view = arguments.view and arguments.view.lower()
    if view is not None and view not in VIEWS:
        raise UsageError(f"--view has no tab {view}.{did_you_mean(view, VIEWS, True)}")
    try:
        steps = step_requests(arguments.examine)
    except ValueError as wrong:
        raise UsageError(f"--examine: {wrong}") from None
    try:
        options = Options(
            arguments.check,
            arguments.ignore,
            view,
            arguments.persistent,
            arguments.experiments,
            arguments.practice,
            examine=steps,
        )
    except ValueError as unknown:
        raise UsageError(f"--ignore: {unknown}") from None
    for name in filter(None, (arguments.name, arguments.save)):
        if not name.isidentifier() or keyword.iskeyword(name):
            raise UsageError(f"%%tape cannot bind {name}: it is not a Python name.")
    return arguments, options


def _refuse_forgotten_dashes(words: list[str], body: str) -> None:
    """`%%tape check` would make a tape called `check`. That is meant only if the cell uses it."""
    for before, word in zip(["", *words], words, strict=False):
        stem = word.partition("=")[0].lower()
        if before.startswith("--") and _OPTIONS.get(before, (_SWITCH,))[0] is not _SWITCH:
            continue  # it is that option's value
        if stem not in ("persistent", "static") and _is_a_name(word, words, body):
            continue
        if f"--{stem}" in _OPTIONS:
            meant = " ".join([f"--{word}", *words[words.index(word) + 1 :]])
            raise UsageError(f"%%tape has no option {word}. Did you mean {meant}?")
        if close := difflib.get_close_matches(stem, VIEWS, n=1, cutoff=0.9):
            raise UsageError(f"%%tape has no option {word}. Did you mean --view {close[0]}?")


def _is_a_name(word: str, words: list[str], body: str) -> bool:
    options = [before for before in words[: words.index(word)] if before.startswith("--")]
    is_in_a_list = bool(options) and options[-1] in ("--watch", "--wrt", "--ignore")
    used = rf"\b{re.escape(word)}\.(watch|gradient|jacobian|batch_jacobian|reset|stop_recording)"
    return is_in_a_list or re.search(used, body) is not None
