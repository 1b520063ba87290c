"""Compare tapelab with answers recorded from real TensorFlow.

Every public function in DIR/cases/*.py is called as ``case(tf)`` and its result is
compared with DIR/expected/<module>.json. Cases named ``refuses_*`` must raise.
"""

import argparse
import importlib
import importlib.util
import inspect
import json
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

Case = Callable[[Any], object]
TOLERANCES = {"float32": (1e-4, 1e-5), "float64": (1e-9, 1e-9)}  # rtol, atol


def load_tf(real: bool) -> Any:
    if not real:
        return importlib.import_module("tapelab.tf")
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    tf = importlib.import_module("tensorflow")
    tf.get_logger().setLevel("ERROR")
    functions = importlib.import_module("tensorflow.python.framework.function")
    tf.compat.v1.Defun = functions.Defun
    return tf


def load_cases(path: Path) -> dict[str, Case]:
    spec = importlib.util.spec_from_file_location(f"cases_{path.stem}", path)
    assert spec is not None and spec.loader is not None
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return {
        name: f
        for name, f in vars(module).items()
        if inspect.isfunction(f) and f.__module__ == spec.name and name[0] != "_"
    }


def encode_array(array: Any) -> dict[str, Any]:
    """Floats go through their shortest text; nan and inf stay text (strict JSON)."""
    if array.dtype.kind not in "biuf":
        raise TypeError(f"cannot encode an array of {array.dtype}")
    values = array.ravel().tolist()
    if array.dtype.kind == "f":
        values = [float(str(v)) if np.isfinite(v) else str(v) for v in array.ravel()]
    return {"dtype": array.dtype.name, "shape": list(array.shape), "values": values}


def encode(value: Any) -> Any:
    if isinstance(value, (np.ndarray, np.generic)):
        return encode_array(np.asarray(value))
    if value is None or isinstance(value, (bool, int, str)):
        return value
    if isinstance(value, float):  # nearly always float(a float32 tensor)
        return {"float": encode_array(np.asarray(value, np.float32))}
    if hasattr(value, "dense_shape"):  # IndexedSlices
        rows = np.asarray(value.values)
        dense = np.zeros(np.asarray(value.dense_shape), rows.dtype)
        np.add.at(dense, np.asarray(value.indices), rows)
        return encode_array(dense)
    if isinstance(value, dict):
        return {"dict": {str(key): encode(item) for key, item in value.items()}}
    if isinstance(value, list):
        return [encode(item) for item in value]
    if isinstance(value, tuple):
        kind = "namedtuple" if hasattr(value, "_fields") else "tuple"
        return {kind: [encode(item) for item in value]}
    if hasattr(value, "numpy"):
        return encode_array(np.asarray(value.numpy()))
    raise TypeError(f"cannot encode a {type(value).__name__}")


def same_array(got: dict[str, Any], want: dict[str, Any]) -> bool:
    if (got["dtype"], got["shape"]) != (want["dtype"], want["shape"]):
        return False
    if want["dtype"] not in TOLERANCES:
        return bool(got["values"] == want["values"])
    a, b = ([float(v) for v in side["values"]] for side in (got, want))
    return bool(np.allclose(a, b, *TOLERANCES[want["dtype"]], equal_nan=True))


def difference(got: Any, want: Any, where: str = "result") -> str | None:
    """Describe the first place where two encoded results differ."""
    if isinstance(got, list) and isinstance(want, list) and len(got) == len(want):
        keys: Any = range(len(want))
    elif isinstance(got, dict) and isinstance(want, dict) and set(got) == set(want):
        keys = None if set(want) == {"dtype", "shape", "values"} else want
        if keys is None and same_array(got, want):
            return None
    elif type(got) is type(want) and got == want:
        return None
    else:
        keys = None
    if keys is None:
        return f"{where}: got {got!r:.300}, expected {want!r:.300}"
    found = (difference(got[key], want[key], f"{where}/{key}") for key in keys)
    return next(filter(None, found), None)


def describe(error: Exception) -> str:
    return f"raised {type(error).__name__}: {' '.join(str(error).split()):.200}"


def check(case: Case, tf: Any, want: dict[str, Any] | None) -> str | None:
    """Return what is wrong, or None if the case passes."""
    if want is None:
        return "no recorded answer"
    try:
        result = case(tf)
    except Exception as error:
        # A stub's NotImplementedError is a RuntimeError, but it is not a refusal.
        stub = isinstance(error, NotImplementedError)
        classes = [NotImplementedError] if stub else type(error).__mro__
        if want.get("raises") in [cls.__name__ for cls in classes]:
            return None
        return f"expected {want.get('raises', 'a result')}, {describe(error)}"
    if "raises" in want:
        return f"expected {want['raises']}, nothing was raised"
    try:
        return difference(encode(result), want["returns"])
    except Exception as error:
        return f"unreadable result, {describe(error)}"


def record(name: str, case: Case, tf: Any, answers: dict[str, Any]) -> str | None:
    """Store the case's answer; return what is wrong if it has none."""
    try:
        result = case(tf)
    except Exception as error:
        if not name.startswith("refuses_"):
            return describe(error)
        answers[name] = {"raises": type(error).__name__}
        return None
    if name.startswith("refuses_"):
        return "a refuses_ case raised nothing"
    answers[name] = {"returns": encode(result)}
    return None


def recorded_cases() -> dict[str, tuple[Case, dict[str, Any] | None]]:
    """By name, each case beside this file and its answer."""
    found, here = {}, Path(__file__).parent
    for path in sorted(here.glob("cases/*.py")):
        answers = json.loads((here / "expected" / f"{path.stem}.json").read_text())
        for name, case in load_cases(path).items():
            found[f"{path.stem}.{name}"] = case, answers.get(name)
    return found


def write_answers(path: Path, answers: dict[str, Any]) -> None:
    lines = [json.dumps({k: v}, separators=(",", ":"))[1:-1] for k, v in answers.items()]
    path.parent.mkdir(exist_ok=True)
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dir", nargs="?", type=Path, default=Path(__file__).parent)
    parser.add_argument("-k", default="", metavar="SUBSTRING", help="of module.case")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--record", action="store_true", help="write expected/")
    mode.add_argument("--tensorflow", action="store_true", help="check TensorFlow")
    args = parser.parse_args()
    tf = load_tf(real=args.record or args.tensorflow)
    passed = failed = 0
    for path in sorted((args.dir / "cases").glob("[!_]*.py")):
        cases = load_cases(path)
        chosen = [name for name in cases if args.k in f"{path.stem}.{name}"]
        if not chosen:
            continue
        store = args.dir / "expected" / f"{path.stem}.json"
        answers = json.loads(store.read_text()) if store.exists() else {}
        bad = 0
        for name in chosen:
            if args.record:
                problem = record(name, cases[name], tf, answers)
            else:
                problem = check(cases[name], tf, answers.get(name))
            if problem:
                bad += 1
                print(f"FAIL {path.stem}.{name}: {problem}")
        if args.record and not bad:
            write_answers(store, {k: answers[k] for k in cases if k in answers})
        print(f"{path.stem}: {len(chosen) - bad}/{len(chosen)}")
        passed, failed = passed + len(chosen) - bad, failed + bad
    if not passed + failed:
        parser.error(f"no matching cases in {args.dir / 'cases'}")
    print(f"{passed} passed, {failed} failed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
