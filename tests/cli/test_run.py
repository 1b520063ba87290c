"""What `tapelab run` reports, writes and exits with."""

import io
import json
import os
import re
import signal
import subprocess

import pytest

import tapelab
from support.command import TRAINING
from tapelab.cli import main
from tapelab.cli.running.progress import ProgressLine
from tapelab.recording.project_settings import ProjectSettings, settings_for
from tapelab.trace.values import CannotReplay

KIND = "op-without-gradient"
NET = "from tapelab import tf\ndef quantise(x):\n    return 2 * tf.round(x){}\n"


def test_a_sound_training(project):
    project.write("train.py", TRAINING, "for _ in range(20): step()")
    done = project.tapelab("run", "train.py")
    assert (done.returncode, done.stdout) == (0, "")
    assert "tapelab: 20 steps at train.py:7, " in done.stderr
    assert f"The loss went from 9 to {9 * 0.64**19:.3g}." in done.stderr
    assert done.stderr.endswith("tapelab: No problem was found.\n")


def test_steps_that_are_asked_for(project):
    project.write("train.py", TRAINING, "for _ in range(20): step()")
    done = project.tapelab("run", "--json", "run.json", "--examine", "9", "12,30", "train.py")
    assert done.returncode == 0 and "Step 30 was asked for, and was not examined." in done.stderr
    assert tapelab.load(project.folder / "run.json").runs[0].kept == [0, 1, 2, 3, 8, 11, 19]


def test_a_problem_in_another_module_and_the_files_after_a_change_of_folder(project):
    project.write("models/net.py", NET.format("  # \x1b[2J\x1b]0;title\x07"))
    moving = "import os, sys\nos.chdir('models')\nsys.stderr.close()\n"
    project.write("train.py", TRAINING, "from models.net import *\n", moving, "step(quantise)")
    done = project.tapelab("run", "--html=a b.html", "--json", "run.json", "train.py")
    assert done.returncode == 1
    first, code, marks, fix = done.stderr.splitlines()[1:5]
    (finding,) = tapelab.load(project.folder / "run.json").findings
    message = re.sub("[\x1b\x07]", " ", finding.message)
    assert first == f"{os.path.join('models', 'net.py')}:3: problem: {message} [{KIND}]"
    assert code == "    3 | return 2 * tf.round(x)  #  [2J ]0;title "
    assert marks == "      |            ^^^^^^^^^^^"
    assert fix == f"  fix: {finding.fix}"
    assert "\x1b" not in done.stderr

    page = (project.folder / "a b.html").read_text(encoding="utf-8")
    view = json.loads(re.search(r'id="data"[^>]*>(.*?)</script>', page, re.DOTALL)[1])
    values = view["scenes"][view["selected"]]["content"]["values"]
    assert values[str(view["opening"]["selected"])]["op"] == "Round"
    assert view["opening"]["cited"] == view["findings"][0]["at"]


@pytest.mark.skipif(os.name == "nt", reason="needs a pseudo-terminal")
@pytest.mark.parametrize("environment", [{}, {"NO_COLOR": "1"}])
def test_colour_on_a_terminal(project, environment):
    project.write("train.py", TRAINING, "step(tf.round)")
    ours, theirs = os.openpty()
    project.tapelab("run", "train.py", stderr=theirs, environment={"TERM": "xterm"} | environment)
    shown = os.read(ours, 10_000).decode()
    os.close(ours), os.close(theirs)
    assert "problem:" in shown
    assert ("\x1b[1;31mproblem:" in shown) == ("\x1b" in shown) == (not environment)


@pytest.mark.parametrize(
    ("options", "comment", "table"),
    [
        (["--ignore", "uphill", "dead_layer,Op-Without-Gradient"], "", ""),
        ([], f"  # tapelab: ignore[{KIND}]", ""),
        (["--ignore", "uphill"], "", f"ignore = ['{KIND}']"),
    ],
)
def test_ways_to_ignore(project, options, comment, table):
    project.write("pyproject.toml", f"[tool.tapelab]\n{table}")
    project.write("src/net.py", NET.format(comment))
    project.write("src/train.py", TRAINING, "import net\nstep(net.quantise)")
    done = project.tapelab("run", *options, "src/train.py")
    assert done.returncode == 0
    assert done.stderr.endswith("No problem was found; 1 ignored.\n")


@pytest.mark.parametrize(
    ("code", "reason"),
    [
        ("from tapelab import tf\ny = tf.round(tf.Variable(1.4))", "No gradient was asked for."),
        ("import torch", "The program imports PyTorch"),
        ("import keras", "Keras runs on jax here"),
    ],
)
def test_nothing_examined_is_said_in_one_line(project, code, reason):
    project.write("torch.py", "")
    project.write("keras.py", "class config:\n    backend = lambda: 'jax'")
    project.write("train.py", code)
    done = project.tapelab("run", "train.py")
    (line,) = done.stderr.strip().splitlines()
    assert done.returncode == 3
    assert line.startswith(f"tapelab: No training step was examined. {reason}")


def test_ctrl_c_gives_the_traceback_and_then_the_report(project):
    project.write("train.py", TRAINING, "step(tf.round)\nimport signal\nsignal.raise_signal(2)")
    done = project.tapelab(
        "run",
        "train.py",
        stderr=subprocess.STDOUT,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    assert done.returncode == 130
    assert done.stdout.index("KeyboardInterrupt") < done.stdout.index(": problem: ")
    assert done.stdout.endswith("1 problem. The program was interrupted.\n")


@pytest.mark.parametrize(
    ("handler", "rest"),
    [
        ("except Exception: print('caught')\n    finally: print('finally')", "finally " * 4),
        ("except: pass", ""),
        ("except BaseException as error: kept.append(error)", ""),
        ("except: sys.exit(1)", ""),
    ],
)
def test_steps_stops_a_program_whatever_it_catches(project, handler, rest):
    start = "import atexit, sys\nkept, log = [], open('log', 'w')\natexit.register(print, 'end')\n"
    loop = f"while True:\n    try: step(); log.write('step ')\n    {handler}\n"
    project.write("train.py", TRAINING, start, loop)
    done = project.tapelab("run", "--steps", "3", "train.py")
    assert (done.returncode, done.stdout.replace("\n", " ")) == (0, f"{rest}end ")
    assert (project.folder / "log").read_text() == "step " * 3
    assert done.stderr.endswith("No problem was found. The program was stopped after 3 steps.\n")


@pytest.mark.parametrize(
    ("loops", "printed"),
    [
        ("while True:\n    step(); print('d')\n    step(); print('g')", "dg" * 5),
        ("for _ in range(3): step(); print('a')\nwhile True: step(); print('b')", "aaabb"),
    ],
)
def test_lines_that_take_turns_are_one_step_and_loops_in_a_row_add_up(project, loops, printed):
    project.write("pyproject.toml", "[tool.tapelab]\nsteps = 5")
    project.write("train.py", TRAINING, loops)
    assert "".join(project.tapelab("run", "train.py").stdout.split()) == printed


@pytest.mark.tensorflow
def test_a_compiled_fit_after_a_late_import_of_tensorflow(project):
    code = """
        def main():
            import keras, numpy as np
            model = keras.Sequential([keras.Input([4]), keras.layers.Dense(1, "sigmoid")])
            model.compile("sgd", "mse")
            x = np.random.default_rng(0).normal(size=(96, 4))
            try:
                model.fit(x, 250 + x[:, :1], epochs=10**6, verbose=0)
            finally:
                print(int(model.optimizer.iterations))
        main()
        """
    project.write("train.py", code)
    done = project.tapelab("run", "--steps", "7", "train.py")
    assert (done.returncode, done.stdout) == (1, "7\n")
    assert re.search(r"^train.py:3: problem: .*targets-out-of-reach", done.stderr, re.MULTILINE)
    assert "7 steps at train.py:7, 2 of them examined" in done.stderr


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "name a script"),
        (["missing.py"], "There is no script missing.py."),
        (["train"], "Did you mean train.py?"),
        (["python", "train.py"], "Leave out `python`."),
        (["lesson.ipynb"], "is a notebook"),
        (["pack"], "has no __main__.py"),
        (["-m", "pack"], "is a package with no __main__.py"),
        (["-m", "pack.missing"], "There is no module pack.missing."),
        (["-m", "train.py"], "Leave out -m"),
        (["--steps", "0", "train.py"], "above 0"),
        (["--experiments", "-1", "train.py"], "not a number of seconds"),
        (["--examine", "3:0", "train.py"], "count from 1"),
        (["--examine", "2", "last", "train.py"], "'last' is not a step"),
        (["--epochs", "3", "train.py"], "unrecognized arguments: --epochs"),
        (["--ignore", "uphil", "train.py"], "Did you mean uphill?"),
        (["--json", "missing/run.json", "train.py"], "--json cannot write"),
        (["--html", "pack", "train.py"], "--html cannot write pack"),
        (["--html", "train.py", "lesson.txt"], "is a program's"),
        (["--html", "out", "--json", "out", "train.py"], "would overwrite out"),
    ],
)
def test_wrong_usage_is_refused_before_anything_runs(project, monkeypatch, capsys, words, message):
    for name in ("train.py", "pack/__init__.py", "lesson.ipynb", "lesson.txt"):
        project.write(name, "open('ran', 'w')")
    monkeypatch.chdir(project.folder)
    monkeypatch.syspath_prepend(project.folder)
    before = {*project.folder.iterdir()}
    try:
        status = main(["run", *words])
    except SystemExit as refusal:
        status = refusal.code
    assert status == 2
    assert message in capsys.readouterr().err
    assert {*project.folder.iterdir()} == before


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"[tool.tapelab\n", "not valid TOML.*line 1"),
        ("[tool.tapelab]".encode("utf-16"), "not saved as UTF-8"),
        (b"[tool]\ntapelab = 3", "should be a table"),
        (b"[tool.tapelab]\nignores = []", "Did you mean ignore?"),
        (b"[tool.tapelab]\nignore = [1]", "ignore should be a list"),
        (b"[tool.tapelab]\nignore = ['uphil']", "Did you mean uphill?"),
        (b"[tool.tapelab]\nsteps = true", "steps should be a whole number"),
        (b"[tool.tapelab]\nexperiments = '5'", "experiments should be a number"),
        (b"[tool.tapelab]\nexperiments = nan", "experiments should be a number"),
    ],
)
def test_a_mistake_in_the_table_is_named(tmp_path, content, message):
    (tmp_path / "pyproject.toml").write_bytes(content)
    with pytest.raises(ValueError, match=f"pyproject.toml: .*{message}"):
        settings_for(tmp_path / "train.py")


def test_the_nearest_table_counts_and_other_tools_files_do_not(project):
    table = "\ufeff[tool.tapelab]\r\nignore = 'uphill'\r\nexperiments = 0\r\n"
    (project.folder / "pyproject.toml").write_bytes(table.encode())
    project.write("a/pyproject.toml", "[project]\ndependencies = ['tapelab']")
    project.write("a/b/pyproject.toml", "[broken")
    assert settings_for(project.folder / "a/b/train.py") == ProjectSettings({"uphill"}, None, 0)


def test_long_experiments_show_progress_and_ctrl_c_skips_them():
    progress = ProgressLine(log := io.StringIO())
    with progress:
        for seconds in range(15):
            progress.update(seconds + 0.5, 30)
        signal.raise_signal(signal.SIGINT)
        with pytest.raises(CannotReplay, match="interrupted"):
            progress.update(16, 30)
    assert re.findall(r"(\d+) s of at most 30 s", log.getvalue()) == ["2", "12"]
