"""A Pyodide for the tests, where its release cannot be downloaded: npm's, and wheels from PyPI.

    python tests/support/assemble_pyodide.py FOLDER

It has no matplotlib, of which PyPI has no build for a browser.
"""

import hashlib
import json
import shutil
import subprocess
import sys
from pathlib import Path

from tapelab.course._site.packages import _with_dependencies

NPM = Path(__file__).parents[2] / "node_modules" / "pyodide"


def assemble(folder):
    shutil.rmtree(folder, ignore_errors=True)
    shutil.copytree(NPM, folder)
    lock = json.loads((folder / "pyodide-lock.json").read_text())
    packages = _with_dependencies(["micropip", "ipython", "jedi", "numpy"], lock["packages"])
    # The lock's own version of numpy is not among PyPI's builds for a browser.
    wanted = [
        name if name == "numpy" else f"{name}=={p['version']}" for name, p in packages.items()
    ]
    platform = f"--platform=pyemscripten_{lock['info']['abi_version']}_wasm32"
    options = (
        "--quiet",
        "--no-deps",
        "--only-binary=:all:",
        f"--python-version={lock['info']['python']}",
    )
    command = [sys.executable, "-m", "pip", "download", *options, platform, "--dest", folder]
    subprocess.run([*command, *wanted], check=True)
    for wheel in folder.glob("*.whl"):
        name, version = wheel.name.split("-")[:2]
        digest = hashlib.sha256(wheel.read_bytes()).hexdigest()
        packages[name.replace("_", "-")] |= {
            "file_name": wheel.name,
            "version": version,
            "sha256": digest,
        }
    (folder / "pyodide-lock.json").write_text(json.dumps(lock | {"packages": packages}))


if __name__ == "__main__":
    assemble(Path(sys.argv[1]))
