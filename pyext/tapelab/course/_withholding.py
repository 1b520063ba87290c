"""The teacher's modules as students get them: without the checks that would give answers away."""

import ast
import inspect
import re
import textwrap
from collections.abc import Callable, Iterator, Mapping, Sequence
from importlib.util import resolve_name
from pathlib import Path
from typing import Any

from tapelab.course._cells import (
    calls_in,
    names_bound,
    names_changed,
    names_defined,
    names_read,
    tree_of,
)
from tapelab.course._checking.sealed import seal
from tapelab.course._homework import Homework

_HEADING = "# The students' copy, written by `tapelab release`.\n"
_ACCEPTING = "from tapelab.course._checking.verdict import accept_anything as {name}"
_SEALED = """
from tapelab.course import exercise as _exercise
from tapelab.course._checking.sealed import expect_sealed as _expect_sealed

@_exercise(hint={hint!r}, points={points!r})
def {name}({answers}):
    _expect_sealed([{answers}], {sealed!r})
"""
_UNCHECKED = """
from tapelab.course import Verdict as _Verdict

def {name}({answers}):
    return _Verdict("unchecked", "Your answer will be marked when you have handed it in.")
"""

Use = tuple[str, str]  # a module and one of its names, or "*" for all


def modules_without_checks(homework: Homework) -> dict[Path, bytes]:
    """For a submission that is being marked, by their places beside it."""
    return _Modules(homework, [homework], lambda name, _: _ACCEPTING.format(name=name)).files()


def released_modules(homework: Homework, others: Sequence[Homework]) -> dict[Path, bytes]:
    """The `others` are released into the same folder, and so share the modules."""

    def replacement(name: str, checker: Any) -> str | None:
        exercise, answers = checker.exercise, [*inspect.signature(checker).parameters]
        if not exercise.secret and _takes_only_code(name, checker, others):
            return None
        salt = f"{homework.path.parent.resolve()} {checker.__module__} {name}"
        sealed = None if exercise.secret else seal(exercise.check, len(answers), salt)
        listed = ", ".join(answers) if sealed else "*answers"
        text = _SEALED if sealed else _UNCHECKED
        return text.format(**vars(exercise), name=name, answers=listed, sealed=sealed)

    return _Modules(homework, others, replacement).files()


def is_a_students_copy(homework: Homework) -> bool:
    return any(module.read_bytes().startswith(_HEADING.encode()) for module in homework.modules)


def unchecked_in(released: bytes) -> list[str]:
    """The checks of a released module that tell a student nothing."""
    found = re.findall(rb'^def (\S+)\(\*answers\):\n +return _Verdict\("unchecked"', released, re.M)
    return [name.decode() for name in found]


def _takes_only_code(name: str, checker: Any, homeworks: Sequence[Homework]) -> bool:
    """Whether each answer is a function, a class or a model, and none was worked out on paper."""
    check = tree_of(textwrap.dedent(inspect.getsource(checker.exercise.check)))
    called = {ast.unparse(x.func) for x in ast.walk(check) if isinstance(x, ast.Call)}
    trees = [tree for homework in homeworks for tree in homework.trees]
    defined = set[str]().union(*map(names_defined, trees))
    calls = [x for tree in trees for x in calls_in(tree) if ast.unparse(x.func).endswith(name)]
    return all(
        parameter in called
        or any(ast.unparse(x) in defined for call in calls for x in call.args[i : i + 1])
        for i, parameter in enumerate(inspect.signature(checker).parameters)
    )


class _Modules:
    """Once a check is replaced, what only that check needed goes too: helpers, constants, files.

    A module that has no checks, and that the notebook itself imports, is given whole.
    """

    def __init__(
        self,
        homework: Homework,
        users: Sequence[Homework],
        replacement: Callable[[str, Any], str | None],
    ) -> None:
        self._folder = homework.path.parent
        self._paths = {homework.name_of(path): path for path in homework.modules}
        self._trees = {name: ast.parse(path.read_bytes()) for name, path in self._paths.items()}
        self._checks = {homework.name_of(x): found for x, found in homework.checkers().items()}
        self._replaced = {
            module: {name: text for name, x in found.items() if (text := replacement(name, x))}
            for module, found in self._checks.items()
        }
        self._whole: set[str] = set()
        self._needed: dict[str, set[str]] = {}
        statements = [node for user in users for tree in user.trees for node in tree.body]
        self._open(ast.Module(statements, []), "")
        for module in self._checks.keys() & self._needed.keys():
            for name in self._checks[module]:
                self._need(module, name)

    def files(self) -> dict[Path, bytes]:
        is_cut = any(self._replaced.values())
        return {
            path.relative_to(self._folder): self._cut(name)
            if is_cut and name not in self._whole
            else path.read_bytes()
            for name, path in self._paths.items()
            if not is_cut or name in self._needed
        }

    def _open(self, tree: ast.Module, module: str) -> None:
        """For code that students have in full."""
        for used, name in self._uses(tree, tree, module):
            if used not in self._checks and used not in self._whole:
                self._whole.add(used)
                self._open(self._trees[used], used)
            self._need(used, name)

    def _need(self, module: str, name: str) -> None:
        if name in self._needed.setdefault(module, set()):
            return
        self._needed[module].add(name)
        for statement in self._kept(module) if module not in self._whole else ():
            for other in names_read(statement):
                self._need(module, other)
            kept = ast.Module(self._kept(module), [])
            for use in self._uses(statement, kept, module):
                self._need(*use)

    def _kept(self, module: str) -> list[ast.stmt]:
        needed, replaced = self._needed[module], self._replaced.get(module, {}).keys()
        kept = []
        for node in self._trees[module].body:
            if isinstance(node, ast.Import | ast.ImportFrom):
                is_for_all = getattr(node, "module", "") == "__future__"
                names = [x for x in node.names if is_for_all or names_bound(x) & {*needed, "*"}]
                kept += [_with_names(node, names)] if names else []
            elif (names_bound(node) | names_changed(node)) & needed:
                kept += [] if (names_bound(node) | names_read(node)) & replaced else [node]
        return kept

    def _uses(self, importing: ast.AST, code: ast.Module, module: str) -> Iterator[Use]:
        """What `code` takes from our modules, through the imports in `importing`."""
        dotted = [
            (ast.unparse(x.value), x.attr) for x in ast.walk(code) if isinstance(x, ast.Attribute)
        ]
        for imported, names, alias in self._imports(importing, module):
            parts = imported.split(".")
            packages = (".".join(parts[:count]) for count in range(1, len(parts) + 1))
            yield from ((package, "") for package in packages if package in self._paths)
            if imported in self._paths:
                if names == ["*"]:
                    names = [*(names_read(code) - names_bound(code))]
                attributes = [name for owner, name in dotted if owner == alias]
                yield from ((imported, name) for name in (*names, *attributes))

    def _imports(self, code: ast.AST, module: str) -> Iterator[tuple[str, list[str], str]]:
        """Each module, the names that are taken from it, and the name that it gets itself."""
        for node in ast.walk(code):
            if isinstance(node, ast.Import):
                yield from ((x.name, [], x.asname or x.name) for x in node.names)
            elif isinstance(node, ast.ImportFrom) and (module or not node.level):
                is_a_package = bool(module) and self._paths[module].name == "__init__.py"
                package = module if is_a_package else module.rpartition(".")[0]
                if node.level and not package:
                    continue
                source = resolve_name("." * node.level + (node.module or ""), package)
                yield source, [x.name for x in node.names], ""
                yield from ((f"{source}.{x.name}", [], x.asname or x.name) for x in node.names)

    def _cut(self, module: str) -> bytes:
        replaced: Mapping[str, str] = self._replaced.get(module, {})
        parts = [*map(ast.unparse, self._kept(module)), *map(str.strip, replaced.values())]
        return (_HEADING + "\n\n".join(parts) + "\n").encode()


def _with_names(node: ast.Import | ast.ImportFrom, names: list[ast.alias]) -> ast.stmt:
    return (
        ast.Import(names)
        if isinstance(node, ast.Import)
        else ast.ImportFrom(node.module, names, node.level)
    )
