"""The arguments of %%tape, and one-line errors for those that are misspelt."""

import ast
import difflib
import inspect
import keyword
import re
from argparse import Namespace
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

from IPython.core.error import UsageError
from IPython.core.magic_arguments import MagicArgumentParser, argument, magic_arguments

from tapelab.backends.registry import backends
from tapelab.rules.kinds import kinds_named
from tapelab.source.namespace import find_names

F = TypeVar("F", bound=Callable[..., Any])

_VIEWS = ("graph", "gradients", "persistence", "flow")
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
    "--ignore": (
        _SEVERAL | {"metavar": "KIND"},
        "Leave out findings of these kinds, such as never-updated.",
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


def parse(parser: MagicArgumentParser, line: str, body: str) -> Namespace:
    # Commas between names, a comment, and the dashes that word processors make are all fine.
    words = re.sub(r"(?<!\S)[–—]-?", "--", line.partition("#")[0]).replace(",", " ").split()
    for option in (word.partition("=")[0] for word in words):
        if option.startswith("-") and option not in _OPTIONS:
            raise UsageError(f"%%tape has no option {option}.{_suggest(option, _OPTIONS, True)}")
    _refuse_forgotten_dashes(words, body)
    arguments: Namespace = parser.parse_args(words)
    arguments.view = arguments.view.lower()
    if arguments.view not in _VIEWS:
        raise UsageError(
            f"--view has no tab {arguments.view}.{_suggest(arguments.view, _VIEWS, True)}"
        )
    try:
        arguments.ignore = kinds_named(arguments.ignore or ())
    except ValueError as unknown:
        raise UsageError(f"--ignore: {unknown}") from None
    for name in filter(None, (arguments.name, arguments.save)):
        if not name.isidentifier() or keyword.iskeyword(name):
            raise UsageError(f"%%tape cannot bind {name}: it is not a Python name.")
    return arguments


def _refuse_forgotten_dashes(words: list[str], body: str) -> None:
    """`%%tape check` would make a tape called `check`. That is meant only if the cell uses it."""
    for before, word in zip(["", *words], words, strict=False):
        stem = word.partition("=")[0].lower()
        if before.startswith("--") and _OPTIONS.get(before, (_SWITCH,))[0] is not _SWITCH:
            continue  # it is that option's value
        if stem not in ("persistent", "static") and _is_a_name(word, words, body):
            continue
        # Alone, `ignore` and `flow` have always been names for a tape.
        if f"--{stem}" in _OPTIONS and (stem != "ignore" or word != words[-1]):
            meant = " ".join([f"--{word}", *words[words.index(word) + 1 :]])
            raise UsageError(f"%%tape has no option {word}. Did you mean {meant}?")
        if close := difflib.get_close_matches(stem, _VIEWS[:3], n=1, cutoff=0.9):
            raise UsageError(f"%%tape has no option {word}. Did you mean --view {close[0]}?")


def _is_a_name(word: str, words: list[str], body: str) -> bool:
    options = [before for before in words[: words.index(word)] if before.startswith("--")]
    is_in_a_list = bool(options) and options[-1] in ("--watch", "--wrt", "--ignore")
    used = rf"\b{re.escape(word)}\.(watch|gradient|jacobian|batch_jacobian|reset|stop_recording)"
    return is_in_a_list or re.search(used, body) is not None


def require_free(
    option: str, name: str, namespace: Mapping[str, Any], has_run: bool = False
) -> None:
    """Refuse to bind a name that holds the user's work."""
    thing = namespace.get(name)
    backend = backends.of_operand(thing)
    if backend is not None:
        what, path = "a variable" if backend.variable_info(thing) else "a tensor", name
    elif inspect.getattr_static(type(thing), "trainable_variables", None) is not None:
        what, path = "a model", f"{name}.trainable_variables"
    elif paths := _tensors_in(name, thing):
        what, path = "tensors", name if isinstance(thing, (list, tuple, dict)) else paths[0]
    else:
        return
    outcome = f"{name} was left as it is." if has_run else "The cell was not run."
    new = "the recording" if option == "--save" else "a tape"
    raise UsageError(
        f"{option} {name} would replace {name}, which holds {what}, with {new}. For its gradient, "
        f"write --wrt {path}. Otherwise choose another name. {outcome}"
    )


def _tensors_in(name: str, thing: object) -> list[str]:
    return [] if backends.of(thing) else list(find_names({name: thing}, backends).values())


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
