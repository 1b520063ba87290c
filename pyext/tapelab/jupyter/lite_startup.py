"""A site's kernels run this as they start, in the user's namespace, which it leaves clean."""

__import__("importlib").import_module("tapelab.jupyter.lite").prepare()
