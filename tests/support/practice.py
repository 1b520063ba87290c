"""Reading a view's exercises, and marking answers with the browser's own code."""

import functools
import json
import subprocess
from pathlib import Path

import numpy as np

from support.questions import ask

ROOT = Path(__file__).parents[2]
MARKER = """
import { readFileSync } from "node:fs";
import { mark } from "./labext/src/inspector/practice/marking";
const cases = JSON.parse(readFileSync(0, "utf8"));
console.log(JSON.stringify(cases.map(([task, typed]) => mark(task, typed))));
"""


@functools.cache
def _marker():
    command = [ROOT / "node_modules/.bin/esbuild", "--bundle", "--platform=node", "--loader=ts"]
    return subprocess.check_output(command, input=MARKER, cwd=ROOT, text=True, timeout=60)


def marks(cases):
    """For each task and what was typed, the kinds of its slips, or else the verdict."""
    output = subprocess.check_output(
        ["node", "-e", _marker()], input=json.dumps(cases), text=True, timeout=60
    )
    return [
        [slip["kind"] for slip in mark["slips"]] if mark["verdict"] == "slip" else mark["verdict"]
        for mark in json.loads(output)
    ]


def call_of(shell):
    return shell.view["practice"]["calls"][shell.view["selected"]]


def nodes_of(exercise):
    return {node["symbol"]: node for node in exercise["nodes"]}


def practised(shell, code, arguments=""):
    """By symbol, the nodes of the first exercise."""
    shell.tape(code, f"--practice {arguments}")
    return nodes_of(call_of(shell)["exercises"][0])


def again(shell, seed):
    return ask(shell, practice="again", exercise=0, seed=seed)


def array(numbers):
    return numbers and np.array(numbers["cells"].split(), float).reshape(numbers["shape"])


def answer(node):
    """Of its last task, as Python's numbers."""
    numbers = array(node["tasks"][-1]["answer"])
    return None if numbers is None else numbers.tolist()


def slips(task):
    """By kind, what each gives."""
    found = {}
    for slip in task["slips"]:
        gives = slip["gives"]
        found.setdefault(slip["kind"], []).append(
            array(gives).tolist() if isinstance(gives, dict) else gives
        )
    return found
