"""From code objects and offsets to the user's lines and expressions."""

import ast
import linecache
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import islice
from pathlib import Path
from types import CodeType

from asttokens import ASTText

from tapelab.common.frames import CallStack, Frame, SourceSpan
from tapelab.common.label import Label
from tapelab.source.call_stacks import call_stack_key, filename_of, is_users

Position = tuple[int | None, ...]  # line, end line, column, end column

_COMPREHENSIONS = ("<listcomp>", "<genexpr>", "<dictcomp>", "<setcomp>")

# What a sentence calls the file of this name. The last counts: a notebook adds one for its cells.
labellers: list[Callable[[str], str]] = [lambda filename: Path(filename).name]


class TapeLine(str):
    """A cell's `%%tape` line. It reads as a comment, so its type tells it from the user's own."""


class File:
    """A cell or a module.

    `name` is its path, or "cell [3]". `label` is what a sentence calls it, and is empty for the
    one that is being recorded.
    """

    def __init__(
        self, name: str, label: str, code: list[str], typed: list[str] | None = None
    ) -> None:
        self.name, self.label = name, label
        self.is_cell = typed is not None
        self.ran_on_a_tape = any(isinstance(line, TapeLine) for line in code)
        self.code = "".join(code)
        # What was typed can differ from what ran: IPython rewrites magics.
        self.lines = [line.rstrip() for line in typed or code]

    @cached_property
    def tree(self) -> ast.Module:
        try:
            return ast.parse(self.code)
        except SyntaxError:  # the file was edited after it was imported
            return ast.Module([], [])

    @cached_property
    def parents(self) -> dict[ast.AST, ast.AST]:
        parents: dict[ast.AST, ast.AST] = {}
        nodes: list[ast.AST] = [self.tree]
        for node in nodes:  # breadth first: the list grows as it is read
            for child in ast.iter_child_nodes(node):
                parents[child] = node
                nodes.append(child)
        return parents

    @cached_property
    def functions(self) -> dict[str, list[ast.FunctionDef]]:
        by_name: dict[str, list[ast.FunctionDef]] = {}
        for node in self.parents:
            if isinstance(node, ast.FunctionDef):
                by_name.setdefault(node.name, []).append(node)
        return by_name

    @cached_property
    def _by_end(self) -> dict[tuple[int | None, int | None], list[ast.expr | ast.stmt]]:
        """The nodes that end at each position, outermost first."""
        nodes: dict[tuple[int | None, int | None], list[ast.expr | ast.stmt]] = {}
        for node in self.parents:
            if isinstance(node, (ast.expr, ast.stmt)) and not isinstance(node, ast.Expr):
                nodes.setdefault((node.end_lineno, node.end_col_offset), []).append(node)
        return nodes

    def node_at(self, position: Position) -> ast.expr | ast.stmt | None:
        line, end_line, column, end_column = position
        ending_here = self._by_end.get((end_line, end_column), [])
        exact = [n for n in ending_here if (n.lineno, n.col_offset) == (line, column)]
        # Python says that a method call spread over lines starts at the method's name.
        calls = [n for n in ending_here if isinstance(n, ast.Call)]
        return next(iter(exact + calls), None)

    @cached_property
    def _spans(self) -> ASTText:
        return ASTText(self.code, self.tree)

    def span(self, node: ast.AST) -> tuple[int, int, int, int]:
        """Line, column, end line and end column. The tree counts bytes; these count characters."""
        start, end = self._spans.get_text_positions(node, padded=False)
        return *start, *end

    def text(self, node: ast.AST) -> str:
        return self._spans.get_text(node, padded=False)

    def is_as_typed(self, statement: ast.stmt) -> bool:
        """False if IPython changed its lines, so that its spans do not fit the editor's text."""
        rows = slice(statement.lineno - 1, statement.end_lineno)
        return [line.rstrip() for line in self.code.split("\n")[rows]] == self.lines[rows]

    def ancestors(self, node: ast.AST | None) -> Iterator[ast.AST]:
        while node in self.parents:
            node = self.parents[node]
            yield node

    def scope_of(self, node: ast.AST) -> ast.AST:
        """The function that holds a node, or the whole file."""
        functions = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
        return next((n for n in self.ancestors(node) if isinstance(n, functions)), self.tree)


@dataclass(eq=False)
class Site:
    """One expression or statement in the user's code."""

    file: File
    line: int
    node: ast.expr | ast.stmt | None = None

    @property
    def code(self) -> str:
        """The line as it was typed."""
        return "".join(self.file.lines[self.line - 1 : self.line]).strip()

    def __str__(self) -> str:
        return f"line {self.line} of {self.file.label}" if self.file.label else f"line {self.line}"


@dataclass(eq=False)
class SourceStack:
    """A call stack as source: the user's calls, and the library's part after them."""

    path: tuple[Site | str, ...]  # outermost first; a string is a layer's or a rule's label
    frames: tuple[int, ...] = ()  # where in the call stack each of the sites stands

    @cached_property
    def sites(self) -> list[Site]:
        return [part for part in self.path if isinstance(part, Site)]

    @cached_property
    def site(self) -> Site | None:
        return self.sites[-1] if self.sites else None

    @cached_property
    def labels(self) -> list[Label]:
        """Those of the library's part, outermost first."""
        start = max(
            (i + 1 for i, part in enumerate(self.path) if isinstance(part, Site)), default=0
        )
        return [part for part in self.path[start:] if isinstance(part, Label)]

    @cached_property
    def own_labels(self) -> list[Label]:
        """Without the cell that a recurrent layer makes for itself."""
        ends = [i + 1 for i, label in enumerate(self.labels) if label.loops]
        return self.labels[: ends[-1]] if ends else self.labels

    @cached_property
    def loops(self) -> bool:
        """Whether it is inside a layer that comes here several times in one call."""
        return any(label.loops for label in self.labels)

    @cached_property
    def is_keras_own(self) -> bool:
        """Whether it is inside a step that Keras wrote, which the user's line only set going."""
        return any(label.kind == "keras step" for label in self.labels)


class Program:
    """The user's source. The same call stack always gives the same SourceStack and Site objects."""

    def __init__(self, label_of: Callable[[str], str] | None = None) -> None:
        self.files: dict[str, File] = {}
        self._label_of = label_of or labellers[-1]
        self._positions: dict[int, list[Position]] = {}
        self._sites: dict[SourceSpan, Site] = {}
        self._by_spans: dict[tuple[SourceSpan | str, ...], SourceStack] = {}
        self._stacks: dict[object, tuple[CallStack, SourceStack]] = {}

    def set_main(self, filename: str, typed: list[str] | None = None) -> File:
        self.files[filename] = File(self.name_of(filename), "", linecache.getlines(filename), typed)
        return self.files[filename]

    def file(self, filename: str) -> File:
        if filename not in self.files:
            name, label = self.name_of(filename), self._label_of(filename)
            self.files[filename] = File(name, label, linecache.getlines(filename))
        return self.files[filename]

    @cached_property
    def cells(self) -> list[File]:
        """All that the notebook has run, in that order. A script has none."""
        labels = {name: self._label_of(name) for name in list(linecache.cache)}
        found = {name: re.fullmatch(r"cell \[(\d+)\]", label) for name, label in labels.items()}
        numbered = sorted((int(match[1]), name) for name, match in found.items() if match)
        return [self.file(name) for _, name in numbered]

    def name_of(self, filename: str) -> str:
        """A module's whole path, or what the notebook calls a cell."""
        label = self._label_of(filename)
        return filename if label == Path(filename).name else label

    def stack(self, call_stack: CallStack) -> SourceStack:
        key = call_stack_key(call_stack)
        if key not in self._stacks:  # holding it keeps the ids in its key in use
            # One expression has several offsets, as Python optimises a loop while it runs.
            spans = tuple(f if isinstance(f, str) else self._span(f) for f in call_stack)
            if spans not in self._by_spans:
                self._by_spans[spans] = self._read(call_stack)
            self._stacks[key] = call_stack, self._by_spans[spans]
        return self._stacks[key][1]

    def site(self, call_stack: CallStack) -> Site | None:
        return self.stack(call_stack).site

    def _span(self, frame: Frame) -> SourceSpan:
        if isinstance(frame, SourceSpan):
            return SourceSpan(frame.filename, frame.position)
        code, offset = frame[0], frame[1]
        if not is_users(code.co_filename):
            return _library_span(code, code.co_filename, offset)
        if id(code) not in self._positions:
            self._positions[id(code)] = list(code.co_positions())
        return SourceSpan(code.co_filename, self._positions[id(code)][offset // 2])

    def _site_at(self, frame: Frame) -> Site:
        span = self._span(frame)
        if span not in self._sites:
            filename, position = span.filename, span.position
            file, line = self.file(filename), position[0] or getattr(frame[0], "co_firstlineno", 1)
            self._sites[span] = Site(file, line, file.node_at(position))
        return self._sites[span]

    def _read(self, call_stack: CallStack) -> SourceStack:
        path: dict[int, Site | str] = {}
        for i, frame in reversed(list(enumerate(call_stack))):
            if isinstance(frame, str):
                path[i] = frame
            elif is_users(filename_of(frame)):
                # A comprehension has a frame of its own, but nobody thinks of it as a call.
                if getattr(frame[0], "co_name", "") in _COMPREHENSIONS and path:
                    path.popitem()
                path[i] = self._site_at(frame)
        return SourceStack(
            tuple(path.values()), tuple(i for i in path if isinstance(path[i], Site))
        )


@lru_cache(maxsize=8192)
def _library_span(code: CodeType, filename: str, offset: int) -> SourceSpan:
    """Every cell meets the same ones."""
    return SourceSpan(filename, next(islice(code.co_positions(), offset // 2, None)))
