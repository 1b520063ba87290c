"""Changes to where the code stands: its lines, its comments and its scope."""

import ast
import io
import symtable
import tokenize
from dataclasses import replace

COMMENTS = (
    "# on purpose",
    "# TODO: this is wrong",
    "# loss = tf.stop_gradient(reward).numpy()",
    "# the labels, y_true (and y_pred",
    "# with tf.GradientTape() as tape:",
    "# train: maximise ∂loss/∂w",
)


def reformat(program, draws):
    """One statement on each line and one line for each statement, with no comments."""
    return replace(program, code=ast.unparse(ast.parse(program.code)))


def add_comments(program, draws):
    """Comments and blank lines, between statements and inside brackets."""
    lines = program.code.splitlines()
    for row, column in reversed(places_to_break(program.code)):
        line = lines[row - 1]
        is_the_end = column == len(line)
        if is_the_end or draws.random() < 0.3:
            beside, below = draws.choice(COMMENTS), draws.choices([*COMMENTS, "", ""], k=3)
            rest = [] if is_the_end else [" " * 8 + line[column:].lstrip()]
            lines[row - 1] = "\n".join([f"{line[:column]}  {beside}", *below, *rest])
    return replace(program, code="\n".join([draws.choice(COMMENTS), "", *lines]))


def places_to_break(code):
    """The end of each statement, and the places inside brackets after a bracket or a comma."""
    places, depth, open_strings = [], 0, 0
    for token in tokenize.generate_tokens(io.StringIO(code).readline):
        name = tokenize.tok_name[token.type]
        open_strings += (name == "FSTRING_START") - (name == "FSTRING_END")
        if name == "NEWLINE":
            places.append(token.start)
        elif name == "OP" and not open_strings:
            depth += (token.string in "([{") - (token.string in ")]}")
            if depth and token.string in "([{,":
                places.append(token.end)
    return places


def wrap_in_a_function(program, draws):
    """The setup's names become arguments where the code binds them too."""
    shared = ", ".join(sorted(bound_at_the_top(program.setup) & bound_at_the_top(program.code)))
    wrapped = ast.parse(f"def main({shared}): pass\nmain({shared})")
    wrapped.body[0].body = ast.parse(program.code).body
    return replace(program, code=ast.unparse(GlobalsToNonlocals().visit(wrapped)))


def bound_at_the_top(code):
    symbols = symtable.symtable(code, "program", "exec").get_symbols()
    return {symbol.get_name() for symbol in symbols if symbol.is_assigned()}


class GlobalsToNonlocals(ast.NodeTransformer):
    def visit_Global(self, node):
        return ast.Nonlocal(node.names)
