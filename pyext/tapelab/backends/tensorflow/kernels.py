"""From a call of one of TensorFlow's kernels to the record that explanations read.

A kernel that the numpy engine declares takes that declaration. Any other gets a plain one.
"""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import tensorflow as tf

from tapelab.backends.numpy.kernels import declared
from tapelab.backends.tensorflow import private
from tapelab.common.arrays import Array
from tapelab.common.traits import Trait
from tapelab.trace.op_info import OpInfo

CALL = "_call"  # the key of a record's KernelCall among its attrs

_SAME_AS = {
    "Add": "AddV2",
    "Div": "RealDiv",
    "Select": "SelectV2",
    "Inv": "Reciprocal",
    "Rint": "Round",
    "BatchMatMul": "MatMul",
    "BatchMatMulV2": "MatMul",
    "BatchMatMulV3": "MatMul",
    "SplitV": "Split",
    "PadV2": "Pad",
    "ZerosLike": "FillLike",
    "OnesLike": "FillLike",
    "Slice": "StridedSlice",
    "EnsureShape": "Identity",
}
# The numpy engine has ops of these names too, but with other inputs.
_NAMESAKES = ("Grad", "BackpropInput", "BackpropFilter", "CrossEntropyWithLogits")
# Which inputs are data, where that is not just the first few. The rest are settings.
_DATA = {
    "ConcatV2": slice(0, -1),
    "Split": slice(1, 2),
    "SplitV": slice(0, 1),
    "Fill": slice(1, 2),
    "Range": slice(0, 0),
}
# These also return their own gradient, which is nothing that the code computed.
_ONE_OUTPUT = ("SoftmaxCrossEntropyWithLogits", "SparseSoftmaxCrossEntropyWithLogits")
_CONVOLUTIONS = ("Conv3D", "DepthwiseConv2dNative", "Conv2DBackpropInput")
_DRAWS = (
    *("StatelessRandomNormalV2", "StatelessRandomUniformV2", "StatelessTruncatedNormalV2"),
    *("RandomUniformInt", "RandomGamma", "RandomPoissonV2", "StatelessMultinomial"),
)
_OF_NOTHING = ("RandomStandardNormal", "RandomUniform", "TruncatedNormal", "Range", "Fill")


def _plain(
    name: str, inputs: str = "inputs", formula: str = "", *traits: Trait, **more: Any
) -> OpInfo:
    names = tuple(inputs.split())
    slots = range(len(names) if private.has_gradient(name) else 0)
    return OpInfo(
        name,
        names,
        more.pop("written", f"{name}({', '.join(f'{{{x}}}' for x in names)})"),
        dict.fromkeys(slots, formula or f"{name}Grad({{grad}})"),
        dict.fromkeys(slots, (*names, "y")),
        frozenset(traits),
        **more,
    )


def _of_each(name: str, formula: str = "", *traits: Trait, inputs: str = "x") -> OpInfo:
    return _plain(name, inputs, formula, *traits, elementwise=True)


def _cross_entropy(name: str, labels: str) -> OpInfo:
    info = _plain(name, "logits labels", "−{grad} · log_softmax({logits})", Trait.MEASURES_ERROR)
    for_logits = f"{{grad}} · (softmax({{logits}}) − {labels})"
    return replace(info, formulas={**info.formulas, 0: for_logits})


_KEEP_OUT_OF_NUMPY = (
    "Compute it with `tf.` functions. Or give it a gradient of your own with `tf.custom_gradient`."
)
_ONLY_HERE = [
    _of_each("Relu6", "where(0 < {x} < 6, {grad}, 0)", Trait.RECTIFIES),
    *map(_of_each, ("Selu", "Softsign", "Lgamma")),
    *(_of_each(name, "", Trait.NEVER_FLAT) for name in ("Angle", "ComplexAbs", "Real", "Imag")),
    *(_of_each(name, "", Trait.NEVER_FLAT, inputs="a b") for name in ("Xlogy", "Xdivy", "Complex")),
    _cross_entropy("SoftmaxCrossEntropyWithLogits", "{labels}"),
    _cross_entropy("SparseSoftmaxCrossEntropyWithLogits", "one_hot({labels})"),
    *(_plain(name, if_cut=_KEEP_OUT_OF_NUMPY) for name in ("PyFunc", "PyFuncStateless")),
    *(_plain(name, "inputs", "", Trait.CONTRACTS) for name in _CONVOLUTIONS),
    *(_plain(name, "inputs", "", Trait.DRAWS) for name in _DRAWS),
    _plain("Fill", "x", "sum({grad})", written="fill({x})"),
]
_ONLY_HERE_BY_NAME = {info.name: info for info in _ONLY_HERE}


@dataclass(frozen=True, slots=True)
class KernelCall:
    """All that it takes, beside a record's inputs, to run the kernel or its rule again."""

    name: str
    attrs: tuple[Any, ...]  # names and values in turn
    data: range  # where the op's inputs go among the kernel's
    settings: tuple[Array, ...]  # the kernel's other inputs, in order
    outputs: int


@dataclass(frozen=True, slots=True)
class Kernel:
    info: OpInfo
    data: slice
    outputs: slice
    generates: bool


@functools.cache
def kernel_named(name: str, transposed: tuple[bool, bool] = (False, False)) -> Kernel:
    info = _ONLY_HERE_BY_NAME.get(name) or _as_declared(name) or _plain(name)
    if any(transposed):
        info = _transposed(info, *transposed)
    is_variadic = info.inputs == ("inputs",)
    data = _DATA.get(name, slice(0, None if is_variadic else len(info.inputs)))
    return Kernel(info, data, slice(0, 1 if name in _ONE_OUTPUT else None), name in _OF_NOTHING)


def kernel_for(name: str, attrs: Sequence[Any]) -> Kernel:
    if "MatMul" not in name:
        return kernel_named(name)
    given = dict(zip(attrs[::2], attrs[1::2], strict=True))
    sides = ("transpose_a", "adj_x"), ("transpose_b", "adj_y")
    a, b = (any(given.get(key) for key in side) for side in sides)
    return kernel_named(name, (a, b))


def attrs_of(call: KernelCall) -> dict[str, Any]:
    """The call, and those of its settings that the op's formulas mention."""
    attrs: dict[str, Any] = {CALL: call}
    if call.name in ("ZerosLike", "OnesLike"):
        attrs["value"] = int(call.name == "OnesLike")
    elif call.name == "Range":
        attrs.update(zip(("start", "limit", "delta"), call.settings, strict=True))
    elif call.name in ("LeakyRelu", "Einsum"):
        given = dict(zip(call.attrs[::2], call.attrs[1::2], strict=True))
        alpha = given.get("alpha")
        attrs["alpha"] = 0.2 if alpha is None else float(f"{alpha:.6g}")
        attrs["equation"] = tf.compat.as_str(given.get("equation", ""))
    return attrs


def plain_attrs(attrs: Sequence[Any]) -> tuple[Any, ...]:
    """Without TensorFlow's objects. Its kernels take these forms as well."""
    return tuple([a if type(a) in _PLAIN else _plain_attr(a) for a in attrs])


_PLAIN = {str, int, bool, float, bytes, type(None)}


def _plain_attr(attr: Any) -> Any:
    if isinstance(attr, tf.DType):
        return attr.as_datatype_enum
    if isinstance(attr, tf.TensorShape):
        return None if attr.rank is None else [-1 if n is None else n for n in attr]
    if isinstance(attr, (list, tuple)):
        return list(plain_attrs(attr))
    return getattr(attr, "name", attr)  # a function goes by its name


def _as_declared(name: str) -> OpInfo | None:
    info = None if name.endswith(_NAMESAKES) else declared(_SAME_AS.get(name, name))
    if (
        info is None
        or info.elementwise
        or info.traits & {Trait.LINEAR, Trait.TAKES_APART, Trait.REARRANGES, Trait.COPIES}
    ):
        return info
    if name.startswith(("MatMul", "BatchMatMul")) or not any(info.needs.values()):
        return info
    # TensorFlow's rule may well use more of the op's values than ours does.
    return replace(info, needs=dict.fromkeys(info.needs, (*info.inputs, "y")))


def _transposed(info: OpInfo, of_a: bool, of_b: bool) -> OpInfo:
    a, b = "{a}" + "ᵀ" * of_a, "{b}" + "ᵀ" * of_b
    a_back, b_back = "{a}" + "ᵀ" * (not of_a), "{b}" + "ᵀ" * (not of_b)
    formulas = {
        0: f"{b} @ {{grad}}ᵀ" if of_a else f"{{grad}} @ {b_back}",
        1: f"{{grad}}ᵀ @ {a}" if of_b else f"{a_back} @ {{grad}}",
    }
    return replace(info, written=f"{a} @ {b}", formulas=formulas)
