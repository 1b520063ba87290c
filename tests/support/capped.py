"""Running a %%tape cell in a process of its own, which dies if it takes too much memory."""

import json
import os
import subprocess
import sys
from pathlib import Path

_SCRIPT = """
import json, os, sys, threading, time
import psutil
from support.shell import Shell

imports, body, allowed = json.loads(sys.argv[1])
shell = Shell(imports)
shell.tape("tf.Variable(1.0) * 2")
process = psutil.Process()
cap = process.memory_info().rss + allowed

def enforce():
    while process.memory_info().rss < cap:
        time.sleep(0.01)
    os.write(2, b"The cell passed its cap on memory.")
    os._exit(1)

threading.Thread(target=enforce, daemon=True).start()
rec = shell.tape(body)
shell.result.raise_error()
sums = {name: g if g is None else float(g.numpy().sum()) for name, g in rec.gradients.items()}
print(json.dumps([str(rec), sums]))
"""


def under_a_cap(imports, body, mebibytes, **variables):
    """The cell's text form, and the sum of each gradient. It may add this much to the process."""
    command = [sys.executable, "-c", _SCRIPT, json.dumps([imports, body, mebibytes * 2**20])]
    path = [str(Path(__file__).parent.parent), *filter(None, [os.environ.get("PYTHONPATH")])]
    environment = os.environ | variables | {"PYTHONPATH": os.pathsep.join(path)}
    environment["TF_ENABLE_ONEDNN_OPTS"] = "0"  # TensorFlow's plain allocator wastes the most
    done = subprocess.run(command, capture_output=True, text=True, env=environment, timeout=600)
    assert done.returncode == 0, done.stderr[-2000:]
    return json.loads(done.stdout.splitlines()[-1])


# Plainly each takes under 100 MB, and keeping all of its values would take 4 GB or more.
ROWS = """
E = tf.Variable(np.ones((10000, 100), "f"))
with tf.GradientTape() as tape:
    total = sum(tf.reduce_sum(E[i]) for i in range(1000))
g = tape.gradient(total, E)"""
DECAY = """
v = tf.Variable(1.0)
y = v * tf.ones([1000, 1000])
for _ in range(1200):
    y = y * 0.999"""
