"""Run the corpus on a git revision and on the working tree, and print the findings that differ.

Lines are numbered as in a %%tape cell, where the program starts at line 2. The exit status is 1 if
anything differs.
"""

import argparse
import difflib
import hashlib
import json
import multiprocessing
import os
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
sys.path[:0] = [str(ROOT / "pyext"), str(ROOT / "tests"), str(ROOT / "scripts")]
ENGINES = ("numpy", "tensorflow")
FIELDS = ("kind", "severity", "line", "message", "fix")


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("base", nargs="?", default="HEAD", help="the revision to compare with (default: HEAD)")
    add("--engine", choices=ENGINES, help="only this engine; numpy is the quick one")
    add("--title", action="append", help="only programs with this in their title; repeatable")
    add("--verdicts", action="store_true", help="compare only kinds and severities")
    add("--cache", type=Path, default=ROOT / "build" / "findings", help="for revisions' results")
    return parser.parse_args()


def main():
    from corpus.programs import PROGRAMS

    arguments = parse_arguments()
    commit = git("rev-parse", "--verify", f"{arguments.base}^{{commit}}").decode().strip()
    chosen = [
        (program.title, (engine, program.setup, program.code, program.arguments))
        for engine in ([arguments.engine] if arguments.engine else ENGINES)
        for program in PROGRAMS
        if engine in program.engines
        if any(part in program.title for part in arguments.title or [""])
    ]
    if not chosen:
        sys.exit("No program of the corpus has such a title and runs on that engine.")
    runs = [run for _, run in chosen]
    before = results_of_commit(commit, runs, arguments.cache)
    after = results_of_source(ROOT / "pyext", runs, "working tree")
    differing = 0
    for (title, (engine, *_)), old, new in zip(chosen, before, after, strict=True):
        old, new = (as_lines(result, arguments.verdicts) for result in (old, new))
        if old != new:
            differing += 1
            changes = [line for line in difflib.ndiff(old, new) if not line.startswith("?")]
            print(f"== {title} [{engine}]", *changes, "", sep="\n", flush=True)
    print(f"{differing} of {len(runs)} runs differ from {arguments.base}.")
    sys.exit(differing > 0)


def git(*arguments):
    done = subprocess.run(["git", *arguments], cwd=ROOT, capture_output=True)
    if done.returncode:
        sys.exit(f"git {' '.join(arguments)}: {done.stderr.decode().strip()}")
    return done.stdout


def as_lines(result, only_verdicts):
    lines = [f"{name}: {result[name]}" for name in ("raised", "failed") if result.get(name)]
    for found in result.get("findings", []):
        verdict = f"{found['kind']} ({found['severity']})"
        if only_verdicts:
            lines.append(verdict)
        else:
            lines += [f"{verdict}, line {found['line']}", f"    {found['message']}"]
            lines += [f"    fix: {found['fix']}"]
    if not only_verdicts:
        lines += [f"unseen: {unseen}" for unseen in result.get("unseen", [])]
    return lines


def results_of_commit(commit, runs, cache):
    """Each result is kept in a file named for its program's text, so an edited program reruns."""
    folder = cache / commit
    folder.mkdir(parents=True, exist_ok=True)
    files = {run: folder / f"{hashlib.sha256(repr(run).encode()).hexdigest()}.json" for run in runs}
    if missing := [run for run, file in files.items() if not file.exists()]:
        with tempfile.TemporaryDirectory() as copy:
            results = results_of_source(export_source(commit, Path(copy)), missing, commit[:7])
            for run, result in zip(missing, results, strict=True):
                partial = files[run].with_suffix(f".{os.getpid()}")
                partial.write_text(json.dumps(result))
                partial.replace(files[run])
    return [json.loads(files[run].read_text()) for run in runs]


def export_source(commit, folder):
    (folder / "source.tar").write_bytes(git("archive", commit, "pyext"))
    shutil.unpack_archive(folder / "source.tar", folder)
    # The built front end is not in git. No finding depends on it, but the magic reads it.
    shutil.copytree(ROOT / "pyext/tapelab/static", folder / "pyext/tapelab/static")
    return folder / "pyext"


def results_of_source(source, runs, name):
    """Yields each run's result, from a new process that imports tapelab from `source`."""
    spawn = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, spawn, initializer=use_source, initargs=(source,)) as process:
        for done, result in enumerate(process.map(result_of, runs), 1):
            if sys.stderr.isatty():
                print(f"{name}: {done} of {len(runs)}\033[K", end="\r", file=sys.stderr)
            yield result


def use_source(source):
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    sys.path.insert(0, str(source))


def result_of(run):
    from corpus.running import error_of, shell_for

    engine, setup, code, arguments = run
    with shell_for(engine, setup) as shell:
        try:
            rec = shell.tape(code, arguments)
        except (AssertionError, KeyError):  # tapelab complained, or made no recording
            return {"failed": shell.complained or shell.printed}
        return {
            "raised": error_of(shell),
            "findings": [{name: getattr(one, name) for name in FIELDS} for one in rec.findings],
            "unseen": [str(unseen) for unseen in getattr(rec, "unseen", [])],
        }


if __name__ == "__main__":
    main()
