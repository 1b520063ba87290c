"""From a position in the code that AutoGraph wrote back to the user's own expression."""

import ast
import copy
import linecache
import sys
from types import CodeType, FrameType

from tapelab.backends.tensorflow import private
from tapelab.common.frames import SourceSpan
from tapelab.source.program import File

_CONTROL_FLOW = {"if_stmt", "for_stmt", "while_stmt", "if_exp", "and_", "or_"}


def is_generated(code: CodeType) -> bool:
    return "__autograph_generated_file" in code.co_filename


class SourceMaps:
    def __init__(self) -> None:
        self._files: dict[str, File] = {}
        self._spans: dict[tuple[CodeType, str, int], SourceSpan | None] = {}

    def span_of(self, frame: FrameType) -> SourceSpan | None:
        """None where the frame only stands for an `if` or a loop, whose body has its own."""
        code = frame.f_code
        key = code, code.co_filename, frame.f_lasti
        if key not in self._spans:
            self._spans[key] = self._find(frame)
        return self._spans[key]

    def _find(self, frame: FrameType) -> SourceSpan | None:
        position = list(frame.f_code.co_positions())[frame.f_lasti // 2]
        node = self._file(frame.f_code.co_filename).node_at(position)
        origin = _origin(frame, position[0] or frame.f_lineno)
        if origin is None or _operator(node) in _CONTROL_FLOW:
            return None
        filename, line = sys.intern(origin[0]), origin[1]
        twin = node and self._twin(filename, line, _Restorer().visit(copy.deepcopy(node)))
        if twin is None:
            return SourceSpan(filename, (line, line, None, None))
        return SourceSpan(
            filename, (twin.lineno, twin.end_lineno, twin.col_offset, twin.end_col_offset)
        )

    def _twin(self, filename: str, line: int, restored: ast.AST) -> ast.expr | ast.stmt | None:
        """The nearest node of the user's file that reads the same."""
        text = ast.unparse(restored)
        nodes = [n for n in self._file(filename).parents if type(n) is type(restored)]
        twins = [n for n in nodes if isinstance(n, (ast.expr, ast.stmt)) and ast.unparse(n) == text]
        return min(twins, key=lambda n: abs(n.lineno - line), default=None)

    def _file(self, filename: str) -> File:
        if filename not in self._files:
            self._files[filename] = File(filename, "", linecache.getlines(filename))
        return self._files[filename]


def _origin(frame: FrameType, line: int) -> tuple[str, int] | None:
    """The user's file and line. The map is held by the call that ran the converted function."""
    filename, caller = frame.f_code.co_filename, frame.f_back
    while caller is not None:
        if caller.f_code is private.CONVERTED_CALL:
            for generated, origin in (private.source_map_in(caller) or {}).items():
                if (generated.filename, generated.lineno) == (filename, line):
                    return origin.loc.filename, origin.loc.lineno
        caller = caller.f_back
    return None


def _operator(node: ast.AST | None) -> str | None:
    """`ld` for `ag__.ld(x)`."""
    match node:
        case ast.Call(func=ast.Attribute(value=ast.Name(id="ag__"), attr=name)):
            return name
    return None


class _Restorer(ast.NodeTransformer):
    """Undoes the rewriting of names, calls and comparisons."""

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        match _operator(node), node.args:
            case "ld", [name]:
                return name
            case "converted_call", [function, ast.Tuple(elts=args), keywords, *_]:
                return ast.Call(function, args, getattr(keywords, "keywords", []))
            case "eq" | "not_eq" as name, [left, right]:
                return ast.Compare(left, [ast.Eq() if name == "eq" else ast.NotEq()], [right])
        return node
