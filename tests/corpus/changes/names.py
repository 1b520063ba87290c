"""Gives a new name to everything that a program names itself."""

import ast
import itertools
import re
from dataclasses import replace

# Words from which a rule might guess a meaning. `terrain` and `constraint` contain "train".
MISLEADING = """loss reward label terrain_height y_true y_pred logits probs target mask advantage
returns penalty accuracy noise image constraint teacher frozen score likelihood learning_rate grads
baseline train_step val_loss old_policy critic adversarial cost detached total""".split()  # noqa: SIM905
TELLING = re.compile(r"loss|cost|err|reward|return|adv|label|target|tru|hot|train|^y$", re.I)
# Libraries pass these parameters by name, and read these attributes of their subclasses.
LIBRARY_PARAMETERS = {"call": {"training", "mask"}, "grad": {"variables"}}
LIBRARY_ATTRIBUTES = {"built", "loss", "optimizer", "supports_masking", "trainable"}


def rename(program, draws):
    """A name that says what it holds becomes one that does not, and any other name misleads."""
    trees = [ast.parse(program.setup), ast.parse(program.code)]
    nodes = [node for tree in trees for node in ast.walk(tree)]
    variables, attributes = sorted(own_variables(nodes)), sorted(own_attributes(nodes))
    kept = {node.id for node in nodes if isinstance(node, ast.Name)} - set(variables)
    misleading = [word for word in draws.sample(MISLEADING, len(MISLEADING)) if word not in kept]
    numbers = itertools.count()

    def new_name(old):
        if misleading and misleading[-1] != old and draws.random() < 0.25:
            return misleading.pop()
        return f"{'v' if TELLING.search(old) else 'terrain_loss_reward_label'}_{next(numbers)}"

    renamer = Renamer(
        {old: new_name(old) for old in variables},
        # Sorted, because a tf.Module lists its variables in the order of their attributes' names.
        dict(zip(attributes, sorted(f"my_{new_name(old)}" for old in attributes), strict=True)),
        {node.name for node in nodes if isinstance(node, ast.FunctionDef | ast.ClassDef)},
        {node.arg for node in nodes if isinstance(node, ast.arg)},
    )
    setup, code = (ast.unparse(renamer.visit(tree)) for tree in trees)
    return replace(program, setup=setup, code=code)


def own_variables(nodes):
    """Variables, parameters, functions and classes."""
    names, reserved = set(), set()
    members = {member for node in nodes if isinstance(node, ast.ClassDef) for member in node.body}
    for node in nodes:
        match node:
            case ast.Name(name, ast.Store()) | ast.arg(name):
                names.add(name)
            case ast.FunctionDef(name) | ast.ClassDef(name):
                if node not in members:
                    names.add(name)
                parameters = {one.arg for one in ast.walk(node) if isinstance(one, ast.arg)}
                reserved |= parameters & LIBRARY_PARAMETERS.get(name, set())
    return names - reserved


def own_attributes(nodes):
    """What a class sets on `self`, and its methods unless a library's class may call them."""
    names = set()
    for node in nodes:
        match node:
            case ast.Attribute(ast.Name("self"), name, ast.Store()):
                names.add(name)
            case ast.ClassDef(bases=bases) if {ast.unparse(b) for b in bases} <= {"tf.Module"}:
                names |= {one.name for one in node.body if isinstance(one, ast.FunctionDef)}
    return {name for name in names - LIBRARY_ATTRIBUTES if not name.startswith("__")}


class Renamer(ast.NodeTransformer):
    def __init__(self, variables, attributes, functions, parameters):
        self.variables, self.attributes = variables, attributes
        self.functions, self.parameters = functions, parameters

    def visit_Name(self, node):
        node.id = self.variables.get(node.id, node.id)
        return node

    def visit_arg(self, node):
        node.arg = self.variables.get(node.arg, node.arg)
        return node

    def visit_Global(self, node):
        node.names = [self.variables.get(name, name) for name in node.names]
        return node

    visit_Nonlocal = visit_Global

    def visit_Attribute(self, node):
        if ast.unparse(node).split(".")[0] not in ("tf", "np", "keras", "layers"):
            node.attr = self.attributes.get(node.attr, node.attr)
        return self.generic_visit(node)

    def visit_FunctionDef(self, node):
        node.name = self.variables.get(node.name, node.name)
        return self.generic_visit(node)

    def visit_ClassDef(self, node):
        """What its body defines is an attribute, though it is written like a variable."""
        members = [(one, "name") for one in node.body if isinstance(one, ast.FunctionDef)]
        members += [(one.targets[0], "id") for one in node.body if isinstance(one, ast.Assign)]
        names = [getattr(member, field) for member, field in members]
        self.visit_FunctionDef(node)
        for (member, field), name in zip(members, names, strict=True):
            setattr(member, field, self.attributes.get(name, name))
        return node

    def visit_Call(self, node):
        match node.func:
            case ast.Name(name) if name in self.functions:
                self.rename_keywords(node)
            case ast.Attribute(attr=name) if name in self.attributes and name in self.functions:
                self.rename_keywords(node)
        return self.generic_visit(node)

    def rename_keywords(self, call):
        for keyword in call.keywords:
            if keyword.arg in self.parameters:
                keyword.arg = self.variables.get(keyword.arg, keyword.arg)
