"""The title of each node: in the text form, and in a picture, where no two may be alike."""

from collections import Counter

from tapelab.analysis.graph.layers.blocks import Block
from tapelab.analysis.graph.pictures import GraphViews, Node, Picture
from tapelab.analysis.graph.scene import Scene, Vertex, edge_label
from tapelab.render.captions import printable
from tapelab.trace.numbers import shorten

LONGEST, _LONGEST_IF_TIGHT, _LONGEST_OP = 42, 28, 16


def in_text(views: GraphViews, node: Node) -> str:
    """Users' notebooks are compared on this, so it does not follow the pictures' labels."""
    unit, value, names = node.unit, node.value, views.scene.context.names
    name = names.name(value.tensor)
    # The rounds of a loop share the name, without its number.
    left = name if name is None or node.repeats > 1 else value.symbol
    if unit.is_stretch:
        title = f"{shorten(unit.values[0].symbol, 14)} … {shorten(value.symbol, 14)}"
    elif unit.is_box and views.folding.stays_inside(unit):
        title = f"{left + ', ' if left else ''}in {_call(views, node)}"
    elif unit.is_box:
        title = _equation(left, _call(views, node))
    elif value.record is None:
        several = _several(views, node, shorten(name or value.symbol, 22))
        one = (
            "" if value.is_named else _way_in(views.scene, value) or names.expression(value.tensor)
        )
        title = several if len(unit.values) > 1 else one or value.symbol
    else:
        is_part = views.folding.is_part_of_a_call(value)
        right = names.written(value.record) if is_part else names.expression(value.tensor)
        title = _equation(left, _layer(views, node) or right)
    return printable(shorten(title, LONGEST))


def in_picture(views: GraphViews, picture: Picture) -> dict[Node, str]:
    titles: dict[Node, str] = {}
    seen: Counter[str] = Counter()
    is_tight = picture.is_tight or picture.is_of_layers
    for node in picture.nodes:
        title = _title(views, node)
        name = len(title.partition(" = ")[0]) + 1  # which tells it from the others, so it stays
        most = min(LONGEST, max(name, _LONGEST_IF_TIGHT)) if is_tight else LONGEST
        title = printable(shorten(title, most))
        seen[title] += 1
        titles[node] = title if seen[title] == 1 else f"{title} ({seen[title]})"
    return titles


def _title(views: GraphViews, node: Node) -> str:
    labels, value = views.labels, node.value
    unit, label = node.unit.head or node.unit, labels[value]
    if isinstance(unit, Block):
        return unit.name
    if unit.is_stretch:
        return f"{shorten(labels[unit.values[0]], 18)} … {shorten(label, 18)}"
    stem = shorten(views.scene.context.names.name(value.tensor) or labels.stem[value], 32)
    if value.record is None or node.outside:
        if len(unit.values) > 1:
            return _several(views, node, stem)
        if node.outside and not value.is_named and (layer := views.parts.layer_making(value)):
            return f"{label}, from {layer}" if labels.is_a_name(value) else f"from {layer}"
        way = not value.is_named and _way_in(views.scene, value)
        return f"{label} {way}" if way else label if node.outside else labels.equation(value)
    left = (stem if node.repeats > 1 else label) if labels.is_a_name(value) else None
    if unit.is_box and (_has_other_results(views, node) or views.folding.stays_inside(unit)):
        return f"{left or stem}, in {_call(views, node)}"
    if unit.is_box or _layer(views, node):
        return _equation(
            left if value.is_named else None, _layer(views, node) or _call(views, node)
        )
    is_part = views.folding.is_part_of_a_call(value)
    if is_part and views.scene.context.names.stack(value.record).labels:
        # Inside a layer, the arrows show the operands, whose long names would hide the op.
        written = labels.written(value)
        return _equation(left, written if len(written) <= _LONGEST_OP else value.record.op.name)
    if left is None and node.repeats == 1:
        # The last op of an opened call goes by that call, which does not say what op it is.
        is_the_last = is_part and views.scene.context.names.is_in_the_code(value.tensor)
        return _equation(label, labels.written(value)) if is_the_last else label
    return _equation(left, labels.written(value) if is_part else labels.expression(value))


def _several(views: GraphViews, node: Node, stem: str) -> str:
    """`x ×5` for five values that were each called x. Others are not called by one's name."""
    values, names = node.unit.values, views.scene.context.names
    if len({names.name(value.tensor) for value in values}) == 1:
        return f"{stem} ×{len(values)}"
    return f"{stem} and {len(values) - 1} more"


def _equation(left: str | None, right: str) -> str:
    return " = ".join(filter(None, (left, right)))


def _call(views: GraphViews, node: Node) -> str:
    record = node.value.record
    return views.title(node.unit) + "[0]" * bool(record and record.op.carried > 1)


def _layer(views: GraphViews, node: Node) -> str:
    """A layer of one op goes by its name, as the boxes beside it do."""
    if node.unit.is_box or not node.unit.frame or views.folding.is_part_of_a_call(node.value):
        return ""
    last = views.folding.path[node.value][-1:]
    return str(last[0]) if last and getattr(last[0], "kind", "") == "layer" else ""


def _has_other_results(views: GraphViews, node: Node) -> bool:
    """Then the value on show is not all that the call gives."""
    if node.value.record and node.value.record.op.carried:
        return False  # a custom gradient's other results have nodes of their own
    inside, slot = set(node.unit.values), views.folding.slot
    others = {value for value in inside if slot[value] != slot[node.value]}
    return any(link.parent in others and link.child not in inside for link in views.scene.links)


def _way_in(scene: Scene, value: Vertex) -> str:
    edges = scene.context.flow.into[value.tensor.id]
    if not edges or scene.context.names.expression(value.tensor):
        return ""
    return f"from {edge_label(edges[0]) if 'numpy' in edges[0].kind else 'numpy'}"
