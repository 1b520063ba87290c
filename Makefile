# Every target builds what it needs first. PYTHON must be 3.11 or later.
PYTHON ?= python3
VENV := .venv
BIN := $(abspath $(VENV))/bin
# The browser tests run against the built wheel, installed here as a student would install it.
WHEEL_ENV := build/wheel-env
BENCH_ENV := build/bench-env
# Colab's packages, with the oldest TensorFlow that is supported, on its Python if that is here.
COLAB_ENV := build/colab-env
COLAB_PYTHON ?= $(shell PYENV_VERSION=3.13 python3.13 -c 'import sys; print(sys.executable)' 2>/dev/null || echo $(PYTHON))
# The oldest version of each dependency that pyproject.toml admits.
FLOOR_ENV := build/floor-env
# Apart, since nbgrader adds its menus to any JupyterLab beside it.
NBGRADER_ENV := build/nbgrader-env
export PATH := $(BIN):$(PATH)

ASSETS := pyext/tapelab/labextension/package.json
FRONT_END := $(shell find labext -type f -not -path 'labext/lib/*' -not -path '*/generated/*')

.PHONY: lab test quick lint compare-findings notebooks screenshots bench wheel wheel-env colab-env floor-env nbgrader-env browsers pyodide

# Opens a copy in tapelab-course/, which git ignores and nothing here overwrites or deletes.
lab: $(ASSETS) tapelab-course/.gitignore
	$(BIN)/tapelab

tapelab-course/.gitignore:
	mkdir -p $(@D)
	echo '*' > $@

# Rebuilds notebooks/ from lessons/ and stores fresh outputs. LESSONS="03 07" picks some.
notebooks: $(ASSETS)
	$(BIN)/python lessons/build_notebooks.py $(LESSONS)

# Two processes, each taking whole files. The browser tests have the machine to themselves.
IN_PAIRS := --numprocesses 2 --dist loadfile
PYTEST := $(BIN)/pytest $(IN_PAIRS)
SLOW := tests/browser tests/backends/tensorflow tests/against_keras tests/course/test_nbgrader.py
# These compare with the answers of the newest TensorFlow, which the numpy engine follows.
NEWEST_ONLY := $(addprefix tests/backends/tensorflow/,test_conformance_recorded.py test_same_as_numpy.py)

# All that leans on IPython, a kernel or nbval.
IN_A_NOTEBOOK := tests/jupyter tests/course/test_command.py tests/course/test_nbval.py
# Playwright hears of no download in a Firefox that is not its own.
IN_FIREFOX := $(addprefix tests/browser/,test_first_lesson.py test_inspector.py test_elsewhere.py) -k "not downloads"

test: $(ASSETS) $(VENV)/.tensorflow wheel-env colab-env floor-env nbgrader-env browsers pyodide
	$(PYTEST) $(SLOW:%=--ignore %)
	$(PYTEST) tests/backends/tensorflow tests/against_keras
	$(COLAB_ENV)/bin/pytest $(IN_PAIRS) $(IN_A_NOTEBOOK) tests/backends/tensorflow $(NEWEST_ONLY:%=--ignore %)
	$(FLOOR_ENV)/bin/pytest $(IN_PAIRS) $(IN_A_NOTEBOOK) tests/conformance
	$(NBGRADER_ENV)/bin/pytest tests/course/test_nbgrader.py
	TAPELAB_JUPYTER_ENV=$(abspath $(WHEEL_ENV)) $(BIN)/pytest tests/browser
	TAPELAB_JUPYTER_ENV=$(abspath $(WHEEL_ENV)) TAPELAB_BROWSER=firefox $(BIN)/pytest $(IN_FIREFOX)
	TAPELAB_JUPYTER_ENV=$(abspath $(FLOOR_ENV)) $(BIN)/pytest tests/browser/test_first_lesson.py

quick: lint
	$(PYTEST) tests $(SLOW:%=--ignore %)

lint: $(ASSETS)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	npm run --silent lint

# Prints the corpus's findings that differ from those of BASE. OPTIONS="--help" lists the options.
BASE ?= HEAD
compare-findings: $(ASSETS) $(VENV)/.tensorflow
	$(BIN)/python scripts/compare_findings.py $(BASE) $(OPTIONS)

screenshots: $(ASSETS) browsers
	$(BIN)/python scripts/screenshots.py

# The peers are large, so they get an environment of their own.
bench: wheel browsers pyodide
	test -d $(BENCH_ENV) || $(PYTHON) -m venv $(BENCH_ENV)
	sh scripts/install-torch.sh $(BENCH_ENV)/bin/pip
	$(BENCH_ENV)/bin/pip install --quiet "$$(ls dist/*.whl)[bench]"
	$(BENCH_ENV)/bin/pip install --quiet --force-reinstall --no-deps dist/*.whl
	for name in peers keras_steps inspector sidebar tensorflow_cells; do $(BENCH_ENV)/bin/python benchmarks/$$name.py || exit 1; done
	$(BIN)/python benchmarks/static_site.py

wheel: $(ASSETS)
	rm -rf dist
	$(BIN)/python -m build --wheel

wheel-env: wheel
	test -d $(WHEEL_ENV) || $(PYTHON) -m venv $(WHEEL_ENV)
	$(WHEEL_ENV)/bin/pip install --quiet "$$(ls dist/*.whl)[tensorflow,site]" notebook jupyterhub
	$(WHEEL_ENV)/bin/pip install --quiet --force-reinstall --no-deps dist/*.whl

# It fails if installing the wheel moves anything that was there.
colab-env: wheel
	test -d $(COLAB_ENV) || $(COLAB_PYTHON) -m venv $(COLAB_ENV)
	$(COLAB_ENV)/bin/pip install --quiet --requirement scripts/colab-pins.txt pytest-xdist
	$(COLAB_ENV)/bin/pip freeze --exclude tapelab > $(COLAB_ENV)/before.txt
	$(COLAB_ENV)/bin/pip install --quiet dist/*.whl
	$(COLAB_ENV)/bin/pip freeze > $(COLAB_ENV)/after.txt
	! grep -vxFf $(COLAB_ENV)/after.txt $(COLAB_ENV)/before.txt
	$(COLAB_ENV)/bin/pip install --quiet --force-reinstall --no-deps dist/*.whl

floor-env: wheel
	test -d $(FLOOR_ENV) || $(PYTHON) -m venv $(FLOOR_ENV)
	$(FLOOR_ENV)/bin/pip install --quiet dist/*.whl $$($(BIN)/python scripts/floors.py) pytest-xdist
	$(FLOOR_ENV)/bin/pip install --quiet --force-reinstall --no-deps dist/*.whl

nbgrader-env: wheel
	test -d $(NBGRADER_ENV) || $(PYTHON) -m venv $(NBGRADER_ENV)
	$(NBGRADER_ENV)/bin/pip install --quiet dist/*.whl nbgrader
	$(NBGRADER_ENV)/bin/pip install --quiet --force-reinstall --no-deps dist/*.whl

pyodide: $(VENV)/.installed
	$(BIN)/python tests/support/assemble_pyodide.py build/pyodide

browsers: $(VENV)/.installed
	sh scripts/ensure-browsers.sh

$(ASSETS): $(FRONT_END) $(VENV)/.installed
	npm run --silent build

$(VENV)/.installed: pyproject.toml node_modules/.package-lock.json
	test -d $(VENV) || $(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable '.[dev,site]'
	$(BIN)/jupyter-builder develop . --overwrite
	touch $@

$(VENV)/.tensorflow: $(VENV)/.installed
	$(BIN)/pip install --quiet --editable '.[tensorflow]'
	$(BIN)/jupyter-builder develop . --overwrite
	touch $@

node_modules/.package-lock.json: package-lock.json
	npm ci --no-audit --no-fund
