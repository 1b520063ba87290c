"""A notebook as a site holds it."""

import json
from pathlib import Path


def for_lite(place: Path, content: bytes) -> bytes:
    """A notebook that names another kernel, or none, would open with a question."""
    if place.suffix != ".ipynb":
        return content
    notebook = json.loads(content)
    notebook["metadata"]["kernelspec"] = {
        "name": "python",
        "display_name": "Python",
        "language": "python",
    }
    return json.dumps(notebook).encode()
