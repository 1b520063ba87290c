"""The code that uses the source did not run.

A tape records only what runs. Check the condition, or choose with `tf.where`. If the branch is
meant, ask for zeros with `unconnected_gradients="zero"`, and this becomes a note.

Faulty:
    x, w = tf.constant(-1.0), tf.Variable(2.0)
    with tf.GradientTape() as tape:
        y = x * w if x > 0 else x * x  # <-
    tape.gradient(y, w)

Sound:
    x, w = tf.constant(1.0), tf.Variable(2.0)
    with tf.GradientTape() as tape:
        y = x * w if x > 0 else x * x
    tape.gradient(y, w)
"""

import ast
from collections.abc import Iterator

from tapelab.rules import CallContext, Disconnected, Finding, OpRecord, Site, Value, at, is_op, rule
from tapelab.source import syntax
from tapelab.source.program import File
from tapelab.trace.facts import Escape
from tapelab.trace.numbers import shorten

_JUMPS = (ast.Return, ast.Continue, ast.Break)


@rule("branch-not-taken")
def check(unused: Disconnected) -> Iterator[Finding]:
    yield from filter(None, [_skipped(unused.context, unused.source) or _only_compared(unused)])


def _skipped(context: CallContext, source: Value) -> Finding | None:
    """Code that did not run leaves no trace, so the syntax tree shows where the source is used."""
    sites = _sites_that_ran(context)
    ran = {node for s in sites for node in (s.node, *s.file.ancestors(s.node)) if node}
    words = _words_for(context, source, sites)
    for file, region in _regions(context, sites):
        reads = (n for n in ast.walk(region) if isinstance(getattr(n, "ctx", None), ast.Load))
        for node in (read for read in reads if syntax.last_word(read) in words):
            if fork := _skipping_fork(file, node, region, ran):
                return _explain(context, source, file, fork, node)
    return None


def _only_compared(unused: Disconnected) -> Finding | None:
    """The source decided a Python branch, as inside max(), and lost."""
    context, name = unused.context, unused.name
    reached = context.flow.descendants([unused.source.id], is_op)
    for escape in (e for e in context.trace.all(Escape) if e.time < context.call.time):
        is_recording = context.history.phase(escape.time) == "recording"
        if escape.how == "bool" and escape.tensor.id in reached and is_recording:
            site = context.index.site(escape.call_stack)
            return Finding.at(
                site,
                f"on {at(site)}, {name} only helps Python to choose, and what was chosen "
                f"does not use {name}. A choice has no gradient.",
                "Choose with `tf.maximum`, `tf.minimum` or `tf.where`, which give 0 instead "
                "of None, or with a smooth function such as `tf.sigmoid`.",
                is_note=context.hides_none,
                culprit=unused.source.id,
            )
    return None


def _explain(
    context: CallContext, source: Value, file: File, fork: ast.AST, mention: ast.AST
) -> Finding:
    site = Site(file, getattr(fork, "lineno", 0))
    test = getattr(fork, "test", None) or next(iter(syntax.operands(fork)), None)
    decided = f"`{shorten(ast.unparse(test), 50)}` on {at(site)}" if test else at(site)
    name, line = context.index.called(source.id), getattr(mention, "lineno", 0)
    skipped = "the side" if line == site.line else f"line {line},"
    return Finding.at(
        site,
        f"{decided} sent the code past {skipped} where {name} would have been used. "
        "A tape records only the code that runs.",
        'If that is as it should be, pass `unconnected_gradients="zero"`. Otherwise check the '
        "condition, or compute both sides and choose with `tf.where`.",
        is_note=context.hides_none,
        culprit=source.id,
    )


def _sites_that_ran(context: CallContext) -> set[Site]:
    records = [
        s
        for s in context.trace.all(OpRecord)
        if context.history.opened < s.time < context.call.time
    ]
    stacks = {
        context.names.stack(s) for s in records if context.history.phase(s.time) == "recording"
    }
    return {site for stack in stacks for site in stack.sites}


def _regions(context: CallContext, sites: set[Site]) -> list[tuple[File, ast.AST]]:
    """The tape's block, and the functions that ran or were called in it."""
    opened = context.index.site(context.call.tape.call_stack)
    block = syntax.statement_of(opened) if opened and not context.call.tape.of_the_cell else None
    outer = set(context.trace.program.stack(context.call.tape.call_stack).sites) if block else set()
    regions: dict[ast.AST, File] = {block: opened.file} if opened and block else {}
    for site in sorted(sites - outer, key=lambda site: site.line):
        if site.node and block not in set(site.file.ancestors(site.node)):
            regions[site.file.scope_of(site.node)] = site.file
    # A function that only chooses between values runs no operation, so it left no trace.
    for call in [node for region in regions for node in ast.walk(region)]:
        for file in context.trace.program.files.values():
            regions |= dict.fromkeys(file.functions.get(syntax.called(call) or "", []), file)
    return [(file, region) for region, file in regions.items()]


def _words_for(context: CallContext, source: Value, sites: set[Site]) -> set[str | None]:
    """What the code calls the source, what holds it, and what was computed from it."""
    path = context.names.symbol(source)
    derived = context.flow.descendants([source.id], context.is_open) & context.trace.tensors.keys()
    names = [context.names.name(context.trace.tensors[key]) for key in derived]
    words: set[str | None] = {syntax.word_of(name) for name in names if name}
    words |= {part.partition("[")[0] for part in path.split(".")[-2:]} - {"self"}
    if path.count(".") == 1 and syntax.word_of(path) not in ("kernel", "bias"):
        words.discard(path.partition(".")[0])  # `model` is mentioned wherever it is used
    for region in {site.file.tree for site in sites}:
        for call in (node for node in ast.walk(region) if isinstance(node, ast.Call)):
            words |= set(_parameters_given(context, call, words))
    return words


def _parameters_given(
    context: CallContext, call: ast.Call, words: set[str | None]
) -> Iterator[str]:
    for file in context.trace.program.files.values():
        for function in file.functions.get(syntax.called(call) or "", []):
            for given in (*call.args, *call.keywords):
                value = given.value if isinstance(given, ast.keyword) else given
                parameter = syntax.parameter_for(call, given, function)
                if parameter and syntax.last_word(value) in words:
                    yield parameter


def _skipping_fork(file: File, node: ast.AST, region: ast.AST, ran: set[ast.AST]) -> ast.AST | None:
    """The `if`, loop or `tf.cond` that kept this node from running."""
    for parent in file.ancestors(node):
        if node in ran:
            return None
        branch = _branch_holding(parent, node)
        if branch and ran.isdisjoint(branch):
            return parent
        block = next(
            (b for _, b in ast.iter_fields(parent) if isinstance(b, list) and node in b), []
        )
        for earlier in reversed(block[: block.index(node)] if block else []):
            if isinstance(earlier, ast.If) and isinstance(earlier.body[-1], _JUMPS):
                return earlier
        if parent is region:
            break
        node = parent
    return None


def _branch_holding(parent: ast.AST, node: ast.AST) -> list[ast.AST]:
    if isinstance(parent, (ast.If, ast.While, ast.For)):
        return [*next((side for side in (parent.body, parent.orelse) if node in side), [])]
    chooses = isinstance(parent, (ast.IfExp, ast.Match)) or syntax.called(parent) == "cond"
    is_test = node in (getattr(parent, "test", None), getattr(parent, "subject", None))
    return [node] if chooses and not is_test else []
