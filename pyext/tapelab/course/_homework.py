"""A teacher's notebook, read for the checks that it calls and the modules that they live in."""

import ast
import contextlib
import importlib
import inspect
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tapelab.common.bad_input import BadInput
from tapelab.course._cells import Task, calls_in, tree_of
from tapelab.course._checks import all_checkers, check
from tapelab.course._files import is_a_solution, read
from tapelab.source.call_stacks import is_users


class Homework:
    def __init__(self, path: Path) -> None:
        self.path, self.notebook = path, read(path)
        code = [cell for cell in self.notebook.cells if cell.cell_type == "code"]
        self.trees = [tree_of(cell.source) for cell in code if not is_a_solution(cell)]
        self.modules = sorted(_modules_beside(path.parent, self.trees))

    def tasks(self) -> list[Task]:
        """It imports the modules of checks, and runs nothing else of the notebook."""
        names = self._imported()
        found = [_task(call, names) for tree in self.trees for call in calls_in(tree)]
        tasks = {(task.module, task.name): task for task in found if task}
        if not tasks:
            raise BadInput(
                f"{self.path} calls no check. Put each `@exercise` in a module beside it, import "
                "that, and end the exercise's cell with a call of it."
            )
        return list(tasks.values())

    def checkers(self) -> dict[Path, dict[str, Any]]:
        """The checks that each module defines, by name, whether or not the notebook calls them."""
        found = {}
        with importing_from(self.path.parent):
            for file in (file for file in self.modules if b"exercise(" in file.read_bytes()):
                name, names = self.name_of(file), dict[str, Any]()
                self._execute(f"import {name}", names)
                found[file] = {
                    key: value
                    for key, value in vars(sys.modules[name]).items()
                    if inspect.isfunction(value) and "exercise" in vars(value)
                    if value.__module__ == name
                }
        return {file: checkers for file, checkers in found.items() if checkers}

    def name_of(self, module: Path) -> str:
        parts = module.relative_to(self.path.parent).with_suffix("").parts
        return ".".join(parts).removesuffix(".__init__")

    def _imported(self) -> dict[str, Any]:
        names: dict[str, Any] = {}
        with importing_from(self.path.parent):
            for statement in (node for tree in self.trees for node in tree.body):
                if any(self._is_of_checks(module) for module in _imports(statement)):
                    self._execute(ast.unparse(statement), names)
        return names

    def _execute(self, statement: str, names: dict[str, Any]) -> None:
        try:
            exec(statement, names)
        except Exception as error:
            said = f"`{statement}` raised {type(error).__name__}: {error}"
            raise BadInput(f"In {self.path}, {said}") from None

    def _is_of_checks(self, module: str) -> bool:
        return module.startswith("tapelab") or bool(_files_of(self.path.parent, module))


def _task(call: ast.Call, names: dict[str, Any]) -> Task | None:
    first, *attributes = ast.unparse(call.func).split(".")
    called, answers = names.get(first), call.args
    for attribute in attributes:
        called = getattr(called, attribute, None)
    if called is check and answers and isinstance(answers[0], ast.Constant):
        called, answers = all_checkers().get(str(answers[0].value)), answers[1:]
    if called is None or not hasattr(called, "points"):
        return None
    # A check that a function made has another name in its module than in its `def`.
    beside = inspect.unwrap(called).__globals__
    name = next((name for name, x in beside.items() if x is called), called.__name__)
    return Task(called.__module__, name, called.points, call, answers)


def _imports(node: ast.AST) -> list[str]:
    if isinstance(node, ast.Import):
        return [alias.name for alias in node.names]
    return [node.module] if isinstance(node, ast.ImportFrom) and node.module else []


def _files_of(folder: Path, module: str) -> list[Path]:
    top = folder / module.partition(".")[0]
    return [*filter(Path.is_file, [top.with_suffix(".py")])] or sorted(top.rglob("*.py"))


def _modules_beside(folder: Path, trees: list[ast.Module]) -> set[Path]:
    """What the code imports from the folder, and what that imports in turn."""
    found: set[Path] = set()
    waiting = list(trees)
    while waiting:
        modules = [module for node in ast.walk(waiting.pop()) for module in _imports(node)]
        for file in {file for module in modules for file in _files_of(folder, module)} - found:
            found.add(file)
            try:
                waiting.append(ast.parse(file.read_bytes()))
            except SyntaxError as error:
                raise BadInput(f"{file}, line {error.lineno}: {error.msg}.") from None
    return found


@contextlib.contextmanager
def importing_from(folder: Path) -> Iterator[None]:
    """Another folder may have a `checks` of its own, which is set aside meanwhile."""

    def take_out() -> dict[str, Any]:
        ours = [name for name in sys.modules if _is_a_users_module(name, folder)]
        return {name: sys.modules.pop(name) for name in ours}

    others, place = take_out(), str(folder.resolve())
    sys.path.insert(0, place)
    importlib.invalidate_caches()
    try:
        yield
    finally:
        sys.path.remove(place)
        take_out()
        sys.modules.update(others)


def _is_a_users_module(name: str, folder: Path) -> bool:
    file = getattr(sys.modules[name], "__dict__", {}).get("__file__")
    is_a_library = name.startswith(("tapelab", "__main__")) or (file and not is_users(file))
    return not is_a_library and bool(_files_of(folder, name))
