"""Every op that has been declared, found by looking through the files that declare them."""

import functools
import importlib
import pkgutil

from tapelab import engine, ops
from tapelab.engine.op import Op


@functools.cache
def all_ops() -> list[Op]:
    modules = [
        importlib.import_module(info.name)
        for package in (engine, ops)
        for info in pkgutil.walk_packages(package.__path__, f"{package.__name__}.")
    ]
    found = [value for module in modules for value in vars(module).values()]
    return list(dict.fromkeys(value for value in found if isinstance(value, Op)))
