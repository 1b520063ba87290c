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
# uv unpacks each package once, and links it into every environment that needs it.
INSTALL_INTO := $(BIN)/uv pip install --quiet --reinstall-package tapelab --python

.PHONY: lab notebooks quick lint test test-typescript test-all test-long-training
.PHONY: test-environments test-colab test-floors test-firefox test-nbgrader
.PHONY: compare-findings findings-page screenshots bench
.PHONY: wheel wheel-env colab-env floor-env nbgrader-env chromium firefox pyodide sandbox

# Opens a copy in tapelab-course/, which git ignores and nothing here overwrites or deletes.
lab: $(ASSETS) tapelab-course/.gitignore
	$(BIN)/tapelab

tapelab-course/.gitignore:
	mkdir -p $(@D)
	echo '*' > $@

# Rebuilds notebooks/ from lessons/ and stores fresh outputs. LESSONS="03 07" picks some.
notebooks: $(ASSETS)
	$(BIN)/python lessons/build_notebooks.py $(LESSONS)

# Two processes take whole files, in the order that tests/conftest.py gives. They keep both cores
# busy, so threads inside numpy and TensorFlow would only compete with them.
ONE_THREAD := OMP_NUM_THREADS=1 TF_NUM_INTRAOP_THREADS=1
IN_PAIRS := --numprocesses 2 --dist loadfile --no-loadscope-reorder
SLOW := tests/browser tests/backends/tensorflow tests/against_keras tests/course

quick: lint test-typescript
	$(ONE_THREAD) $(BIN)/pytest $(IN_PAIRS) tests $(SLOW:%=--ignore %) -m "not tensorflow and not slow"

lint: $(ASSETS)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	npm run --silent lint

# A test that hangs is ended after ten minutes, with its stack printed.
test: $(ASSETS) $(VENV)/.tensorflow wheel-env chromium sandbox pyodide test-typescript
	$(ONE_THREAD) TAPELAB_JUPYTER_ENV=$(abspath $(WHEEL_ENV)) \
		$(BIN)/pytest $(IN_PAIRS) --ignore tests/course/test_nbgrader.py -m "not long_training" \
		-o faulthandler_timeout=600 -o faulthandler_exit_on_timeout=true

test-typescript: $(ASSETS)
	npm test --silent

test-all: test test-long-training test-environments

test-long-training: $(ASSETS) $(VENV)/.tensorflow
	$(ONE_THREAD) $(BIN)/pytest tests/corpus -m long_training --numprocesses 2 --dist worksteal

# Each of these runs only the tests whose result its environment could change.
test-environments: test-colab test-floors test-firefox test-nbgrader

# All that leans on IPython, a kernel or nbval.
IN_A_NOTEBOOK := tests/jupyter tests/course/test_command.py tests/course/test_nbval.py
# These compare with the answers of the newest TensorFlow, which the numpy engine follows.
NEWEST_ONLY := $(addprefix tests/backends/tensorflow/,test_conformance_recorded.py test_same_as_numpy.py)
# Of the corpus, the labels of the programs that lean on Keras.
KERAS_LABELS := has_its_label and (training_bugs or keras_mistakes or bug_reports or tutorials)

test-colab: colab-env
	$(ONE_THREAD) $(COLAB_ENV)/bin/pytest $(IN_PAIRS) $(IN_A_NOTEBOOK) tests/backends/tensorflow \
		$(NEWEST_ONLY:%=--ignore %) tests/corpus/test_corpus.py -k "not test_corpus or $(KERAS_LABELS)"

test-floors: floor-env chromium
	$(ONE_THREAD) $(FLOOR_ENV)/bin/pytest --numprocesses 2 --dist loadfile $(IN_A_NOTEBOOK) tests/conformance
	TAPELAB_JUPYTER_ENV=$(abspath $(FLOOR_ENV)) $(BIN)/pytest tests/browser/test_first_lesson.py

# Playwright is told of no download in a Firefox that is not its own.
test-firefox: wheel-env firefox
	TAPELAB_JUPYTER_ENV=$(abspath $(WHEEL_ENV)) TAPELAB_BROWSER=firefox $(BIN)/pytest -k "not downloads" \
		$(addprefix tests/browser/,test_first_lesson.py test_inspector.py test_elsewhere.py)

test-nbgrader: nbgrader-env
	$(NBGRADER_ENV)/bin/pytest tests/course/test_nbgrader.py

# Prints the corpus's findings that differ from those of BASE. OPTIONS="--help" lists the options.
BASE ?= HEAD
compare-findings: $(ASSETS) $(VENV)/.tensorflow
	$(BIN)/python scripts/compare_findings.py $(BASE) $(OPTIONS)

# Writes docs/findings.md from the rules' docstrings.
findings-page: $(VENV)/.installed
	$(BIN)/python scripts/rule_pages.py

screenshots: $(ASSETS) chromium
	$(BIN)/python scripts/screenshots.py

# The peers are large, so they get an environment of their own.
bench: wheel chromium pyodide
	test -d $(BENCH_ENV) || $(PYTHON) -m venv $(BENCH_ENV)
	sh scripts/install-torch.sh $(BENCH_ENV)/bin/pip
	$(BENCH_ENV)/bin/pip install --quiet "$$(ls dist/*.whl)[bench]"
	$(BENCH_ENV)/bin/pip install --quiet --force-reinstall --no-deps dist/*.whl
	for name in peers keras_steps inspector sidebar tensorflow_cells memory growth command grading; do $(BENCH_ENV)/bin/python benchmarks/$$name.py || exit 1; done
	$(BIN)/python benchmarks/static_site.py

wheel: $(ASSETS)
	rm -rf dist
	$(BIN)/uv build --quiet --wheel --python $(BIN)/python

wheel-env: wheel
	test -d $(WHEEL_ENV) || $(PYTHON) -m venv $(WHEEL_ENV)
	$(INSTALL_INTO) $(WHEEL_ENV) "$$(ls dist/*.whl)[tensorflow,site]" notebook jupyterhub

# It fails if installing the wheel, with pip as on Colab, moves anything that was there.
colab-env: wheel
	test -d $(COLAB_ENV) || $(COLAB_PYTHON) -m venv $(COLAB_ENV)
	$(INSTALL_INTO) $(COLAB_ENV) --requirement scripts/colab-pins.txt pytest-xdist
	$(COLAB_ENV)/bin/pip freeze --exclude tapelab > $(COLAB_ENV)/before.txt
	$(COLAB_ENV)/bin/pip install --quiet dist/*.whl
	$(COLAB_ENV)/bin/pip freeze > $(COLAB_ENV)/after.txt
	! grep -vxFf $(COLAB_ENV)/after.txt $(COLAB_ENV)/before.txt
	$(INSTALL_INTO) $(COLAB_ENV) --no-deps dist/*.whl

floor-env: wheel
	test -d $(FLOOR_ENV) || $(PYTHON) -m venv $(FLOOR_ENV)
	$(INSTALL_INTO) $(FLOOR_ENV) dist/*.whl $$($(BIN)/python scripts/floors.py) pytest-xdist

nbgrader-env: wheel
	test -d $(NBGRADER_ENV) || $(PYTHON) -m venv $(NBGRADER_ENV)
	$(INSTALL_INTO) $(NBGRADER_ENV) dist/*.whl nbgrader

pyodide: $(VENV)/.installed
	$(BIN)/python tests/support/assemble_pyodide.py build/pyodide

chromium: $(VENV)/.installed
	sh scripts/ensure-browser.sh chromium chromium chromium-browser google-chrome

# After Chromium, since two runs of apt-get would lock each other out.
firefox: chromium
	sh scripts/ensure-browser.sh firefox firefox-esr

sandbox: chromium
	sh scripts/ensure-sandbox.sh

$(ASSETS): $(FRONT_END) $(VENV)/.installed
	npm run --silent build

$(BIN)/uv:
	test -d $(VENV) || $(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet uv

$(VENV)/.installed: pyproject.toml node_modules/.package-lock.json | $(BIN)/uv
	$(INSTALL_INTO) $(VENV) --editable '.[dev,site]'
	$(BIN)/jupyter-builder develop . --overwrite
	touch $@

$(VENV)/.tensorflow: $(VENV)/.installed
	$(INSTALL_INTO) $(VENV) --requirement pyproject.toml --extra tensorflow --extra keras2
	touch $@

node_modules/.package-lock.json: package-lock.json
	npm ci --no-audit --no-fund
