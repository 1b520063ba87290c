"""A recording as a JSON file. docs/recording-format.md describes it, and says what may change."""

import base64
import hashlib
import json
import math
import zlib
from dataclasses import replace
from typing import Any

import numpy as np

from tapelab.recording.plain_data import from_json, to_json
from tapelab.recording.results import Results
from tapelab.render.tensor_json import Json
from tapelab.trace.values import Numbers, Summary

FORMAT, VERSION = "tapelab recording", 1
_FIGURES = {"low": float, "high": float, "total": float, "norm": float, "nans": int, "infs": int}
_HOW_TO_MAKE = 'A recording is made by rec.save("run.json").'


class Unreadable(Exception):
    """The message says why, and follows the file's name."""


def dumps(results: Results) -> bytes:
    gradients = {name: _gradient_json(g) for name, g in results.gradients.items()}
    body = to_json(replace(results, gradients=gradients))
    whole = {"format": FORMAT, "version": VERSION, "checksum": _checksum(body), **body}
    return f"{json.dumps(whole, allow_nan=False, separators=(',', ':'))}\n".encode()


def loads(content: bytes) -> Results:
    data = _parsed(content)
    if not isinstance(data, dict) or data.pop("format", None) != FORMAT:
        what = "a notebook" if isinstance(data, dict) and "nbformat" in data else "other JSON"
        raise Unreadable(f"it is {what}, not a tapelab recording. {_HOW_TO_MAKE}")
    version, checksum = data.pop("version", None), data.pop("checksum", None)
    if isinstance(version, int) and version > VERSION:
        raise Unreadable(
            f"a newer tapelab saved it, in version {version} of the format. This one reads "
            f"version {VERSION}. Install a newer tapelab."
        )
    try:
        if version != VERSION:
            raise ValueError(f"its version is {version!r}, where {VERSION} was expected")
        results: Results = from_json(Results, data)
        gradients = {name: _gradient(name, g) for name, g in results.gradients.items()}
        if _checksum(data) != checksum and checksum is not None:
            raise ValueError("it does not match its checksum, so it changed after it was saved")
    except (ValueError, RecursionError) as error:
        raise Unreadable(f"it is damaged: {error}.") from None
    return replace(results, gradients=gradients)


def _parsed(content: bytes) -> Any:
    if not content.strip():
        raise Unreadable("it is empty.")
    try:
        return json.loads(content)
    except (ValueError, RecursionError) as error:
        if FORMAT.encode() in content[:100] or f'{{"format":"{FORMAT}'.encode().startswith(content):
            raise Unreadable(f"it is cut short or damaged ({error}).") from None
        raise Unreadable(f"it is not JSON, so not a tapelab recording. {_HOW_TO_MAKE}") from None


def _checksum(body: Json) -> str:
    """Of the data and not of the text, so that a formatter may indent it or write 1.0 as 1."""
    uniform = json.loads(json.dumps(body, allow_nan=False), parse_int=float)
    return hashlib.sha256(json.dumps(uniform, sort_keys=True).encode()).hexdigest()


def _gradient_json(numbers: Numbers | None) -> Json | None:
    if numbers is None:
        return None
    about = {"dtype": numbers.dtype.name, "shape": list(numbers.shape)}
    if isinstance(numbers, Summary):  # as text, since JSON has no NaN or inf
        return about | {"summary": {name: str(getattr(numbers, name)) for name in _FIGURES}}
    raw = np.asarray(numbers, numbers.dtype.newbyteorder("<")).tobytes()
    return about | {"data": base64.b64encode(zlib.compress(raw, 1)).decode()}


def _gradient(name: str, data: Any) -> Numbers | None:
    if data is None:
        return None
    try:
        dtype = np.dtype(from_json(str, data["dtype"], "dtype"))
        shape = from_json(tuple[int, ...], data["shape"], "shape")
        if "summary" in data:
            return Summary(shape, dtype, **{k: f(data["summary"][k]) for k, f in _FIGURES.items()})
        # A small file must not be able to unpack to more than its shape says.
        size, unzip = abs(math.prod(shape)) * dtype.itemsize, zlib.decompressobj()
        raw = unzip.decompress(base64.b64decode(data["data"], validate=True), size + 1)
        if not unzip.eof or len(raw) != size:
            raise ValueError(f"its data is not that of a {dtype} array of shape {shape}")
        # Read-only, as a tensor is. numpy refuses to make Python objects out of bytes.
        return np.frombuffer(raw, dtype.newbyteorder("<")).reshape(shape)
    except (LookupError, TypeError, ValueError, SyntaxError, OverflowError, zlib.error) as error:
        raise ValueError(f"the gradient of {name} cannot be read ({error})") from None
