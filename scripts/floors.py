"""Print the oldest version of each dependency that pyproject.toml admits, as pip's pins."""

import re
import tomllib
from pathlib import Path

PROJECT = tomllib.loads((Path(__file__).parent.parent / "pyproject.toml").read_text("utf-8"))
NEEDS_A_COMPILER = {"pygraphviz"}  # at its floor, along with Graphviz's headers

for requirement in PROJECT["project"]["dependencies"]:
    name, floor = re.split(r">=|[,;]", requirement)[:2]
    if name not in NEEDS_A_COMPILER:
        print(f"{name}=={floor}")
# Of the same age. Without these, pip tries every later one first.
print("jupyter_client==7.4.9\nnotebook==6.5.7")
