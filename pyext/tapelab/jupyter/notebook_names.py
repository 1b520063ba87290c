"""The names that %%tape's arguments mention, looked up in the notebook."""

import ast
import difflib
import inspect
import re
from collections.abc import Iterable, Mapping
from typing import Any

from IPython.core.error import UsageError

from tapelab.backends.registry import backends
from tapelab.source.namespace import find_names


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
        raise UsageError(f"{option}: there is no name {root}.{did_you_mean(root, known)}")


def look_up(option: str, path: str, namespace: Mapping[str, Any]) -> list[Any]:
    """The tensors that a name, an attribute or an item stands for."""
    require_known(option, path, namespace)
    try:
        tree = ast.parse(path, mode="eval")
        if any(isinstance(node, (ast.Call, ast.BinOp)) for node in ast.walk(tree)):
            raise ValueError("give a name, not a computation")
        leaves = backends.leaves(eval(compile(tree, option, "eval"), {}, namespace))
    except AttributeError as error:
        suggestion = did_you_mean(error.name or "", dir(error.obj))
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


def did_you_mean(word: str, choices: Iterable[str], else_list: bool = False) -> str:
    by_lowercase = {choice.lower(): choice for choice in choices}
    close = difflib.get_close_matches(word.lower(), by_lowercase, n=1, cutoff=0.5)
    if close:
        return f" Did you mean {by_lowercase[close[0]]}?"
    return f" It has {', '.join(by_lowercase.values())}." if else_list else ""
