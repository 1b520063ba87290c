# Every target builds what it needs first. PYTHON must be 3.11 or later.
PYTHON ?= python3
VENV := .venv
BIN := $(abspath $(VENV))/bin
# The browser tests run against the built wheel, installed here as a student would install it.
WHEEL_ENV := build/wheel-env
BENCH_ENV := build/bench-env
# The oldest TensorFlow that is supported, which Colab has. Its Keras runs `fit` another way.
OLDEST_ENV := build/oldest-env
OLDEST := tensorflow==2.20.0 keras==3.13.2
export PATH := $(BIN):$(PATH)

ASSETS := pyext/tapelab/labextension/package.json
FRONT_END := $(shell find labext -type f -not -path 'labext/lib/*' -not -path '*/generated/*')

.PHONY: lab test quick lint notebooks screenshots bench wheel wheel-env oldest-env chromium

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
SLOW := tests/browser tests/backends/tensorflow
# These compare with the answers of the newest TensorFlow, which the numpy engine follows.
NEWEST_ONLY := $(addprefix tests/backends/tensorflow/,test_conformance_recorded.py test_same_as_numpy.py)

test: $(ASSETS) $(VENV)/.tensorflow wheel-env oldest-env chromium
	$(PYTEST) $(SLOW:%=--ignore %)
	$(PYTEST) tests/backends/tensorflow
	$(OLDEST_ENV)/bin/pytest $(IN_PAIRS) tests/backends/tensorflow $(NEWEST_ONLY:%=--ignore %)
	TAPELAB_JUPYTER_ENV=$(abspath $(WHEEL_ENV)) $(BIN)/pytest tests/browser

quick: lint
	$(PYTEST) tests $(SLOW:%=--ignore %)

lint: $(ASSETS)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	npm run --silent lint

screenshots: $(ASSETS) chromium
	$(BIN)/python scripts/screenshots.py

# The peers are large, so they get an environment of their own.
bench: wheel
	test -d $(BENCH_ENV) || $(PYTHON) -m venv $(BENCH_ENV)
	$(BENCH_ENV)/bin/pip install --quiet "$$(ls dist/*.whl)[bench]"
	$(BENCH_ENV)/bin/pip install --quiet --force-reinstall --no-deps dist/*.whl
	for name in peers inspector sidebar tensorflow_cells; do $(BENCH_ENV)/bin/python benchmarks/$$name.py || exit 1; done

wheel: $(ASSETS)
	rm -rf dist
	$(BIN)/python -m build --wheel

wheel-env: wheel
	test -d $(WHEEL_ENV) || $(PYTHON) -m venv $(WHEEL_ENV)
	$(WHEEL_ENV)/bin/pip install --quiet "$$(ls dist/*.whl)[tensorflow]" notebook
	$(WHEEL_ENV)/bin/pip install --quiet --force-reinstall --no-deps dist/*.whl

oldest-env: wheel
	test -d $(OLDEST_ENV) || $(PYTHON) -m venv $(OLDEST_ENV)
	$(OLDEST_ENV)/bin/pip install --quiet dist/*.whl $(OLDEST) pytest-xdist
	$(OLDEST_ENV)/bin/pip install --quiet --force-reinstall --no-deps dist/*.whl

chromium: $(VENV)/.installed
	sh scripts/ensure-chromium.sh

$(ASSETS): $(FRONT_END) $(VENV)/.installed
	npm run --silent build

$(VENV)/.installed: pyproject.toml node_modules/.package-lock.json
	test -d $(VENV) || $(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable '.[dev]'
	$(BIN)/jupyter-builder develop . --overwrite
	touch $@

$(VENV)/.tensorflow: $(VENV)/.installed
	$(BIN)/pip install --quiet --editable '.[tensorflow]'
	$(BIN)/jupyter-builder develop . --overwrite
	touch $@

node_modules/.package-lock.json: package-lock.json
	npm ci --no-audit --no-fund
