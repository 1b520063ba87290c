"""The arguments of %%tape, and one-line errors for those that are misspelt."""

import ast
import difflib
import keyword
import re
from argparse import Namespace
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

from IPython.core.error import UsageError
from IPython.core.magic_arguments import MagicArgumentParser, argument, magic_arguments

from tapelab.backends.registry import backends

F = TypeVar("F", bound=Callable[..., Any])

_VIEWS = ("graph", "gradients", "persistence")
_SWITCH = {"action": "store_true"}
_SEVERAL = {"nargs": "+", "action": "extend", "metavar": "A"}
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
        {"default": "graph", "metavar": "|".join(_VIEWS)},
        "The tab that opens, and what the text form includes.",
    ),
    "--check": (_SWITCH, "Compare each gradient with finite differences."),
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


def parse(parser: MagicArgumentParser, line: str) -> Namespace:
    # Commas between names, a comment, and the dashes that word processors make are all fine.
    words = re.sub(r"(?<!\S)[–—]-?", "--", line.partition("#")[0]).replace(",", " ").split()
    for option in (word.partition("=")[0] for word in words):
        if option.startswith("-") and option not in _OPTIONS:
            raise UsageError(f"%%tape has no option {option}.{_suggest(option, _OPTIONS, True)}")
    for word in words:
        if word.partition("=")[0] in ("persistent", "static"):
            raise UsageError(f"%%tape has no option {word}.{_suggest(word, _OPTIONS)}")
    arguments: Namespace = parser.parse_args(words)
    arguments.view = arguments.view.lower()
    if arguments.view not in _VIEWS:
        raise UsageError(
            f"--view has no tab {arguments.view}.{_suggest(arguments.view, _VIEWS, True)}"
        )
    for name in filter(None, (arguments.name, arguments.save)):
        if not name.isidentifier() or keyword.iskeyword(name):
            raise UsageError(f"%%tape cannot bind {name}: it is not a Python name.")
    return arguments


def require_known(option: str, path: str, names: Iterable[str]) -> None:
    """Refuse a path, such as `model.w`, whose first name is not among these."""
    known = [name for name in names if not name.startswith("_") or path.startswith("_")]
    root = re.split(r"[.\[]", path)[0]
    if root not in known:
        raise UsageError(f"{option}: there is no name {root}.{_suggest(root, known)}")


def look_up(option: str, path: str, namespace: Mapping[str, Any]) -> list[Any]:
    """The tensors that a name, an attribute or an item stands for."""
    require_known(option, path, namespace)
    try:
        tree = ast.parse(path, mode="eval")
        if any(isinstance(node, (ast.Call, ast.BinOp)) for node in ast.walk(tree)):
            raise ValueError("give a name, not a computation")
        leaves = backends.leaves(eval(compile(tree, option, "eval"), {}, namespace))
    except AttributeError as error:
        suggestion = _suggest(error.name or "", dir(error.obj))
        raise UsageError(f"{option} {path}: {error}.{suggestion}") from None
    except (SyntaxError, LookupError, TypeError, ValueError) as error:
        raise UsageError(f"{option} {path}: {error}.") from None
    for leaf in leaves or [None]:
        backend = backends.of_operand(leaf)
        if backend is None:
            raise UsageError(
                f"{option} {path}: that is a {type(leaf).__name__}, not a tensor or a variable."
            )
        if backend.numbers_of(leaf) is None:
            raise UsageError(f"{option} {path}: that is part of a graph. Use tf.gradients there.")
    return leaves


def _suggest(word: str, choices: Iterable[str], else_list: bool = False) -> str:
    by_lowercase = {choice.lower(): choice for choice in choices}
    close = difflib.get_close_matches(word.lower(), by_lowercase, n=1, cutoff=0.5)
    if close:
        return f" Did you mean {by_lowercase[close[0]]}?"
    return f" It has {', '.join(by_lowercase.values())}." if else_list else ""
