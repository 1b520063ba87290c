"""List real TensorFlow's names, so that the numpy engine can tell them from misspellings.

Run it when a namespace is added to `tapelab.tf`, or a newer TensorFlow becomes the reference.
"""

import operator
from pathlib import Path

import tensorflow

from tapelab import tf
from tapelab.tf import _namespaces

# Of Model, only what subclasses and instances do not use as attributes of their own.
MODEL = "export get_config from_config load_weights save save_weights to_json"


def names_in(namespace: str) -> str:
    real = operator.attrgetter(namespace[3:])(tensorflow) if namespace != "tf" else tensorflow
    return " ".join(sorted(name for name in dir(real) if not name.startswith("_")))


if __name__ == "__main__":
    target = Path(_namespaces.__file__).with_name("_real_names.txt")
    namespaces = {namespace for namespace, _ in _namespaces.offered_in(tf)} | {"tf.data.Dataset"}
    lines = [f"{namespace} {names_in(namespace)}" for namespace in sorted(namespaces)]
    target.write_text("\n".join([*lines, f"tf.keras.Model {MODEL}", ""]), encoding="utf-8")
