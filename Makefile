PYTHON ?= python3
BIN := .venv/bin
ENVIRONMENT := .venv/installed
DEMO_ENVIRONMENT := .venv/installed-for-demo
# Compiling all of TensorFlow takes pip minutes. Python compiles only what is imported, once.
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --no-compile

.PHONY: test test-all demo lint docs notebooks check-gpu check-tpu test-frontend

test: $(ENVIRONMENT)
	$(BIN)/python -m pytest -n 2 --dist worksteal --quick

test-all: $(ENVIRONMENT)
	$(BIN)/python -m pytest -n 2 --dist worksteal

demo: $(DEMO_ENVIRONMENT)
	$(BIN)/python examples/demo.py

lint: $(ENVIRONMENT)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

# The manual, as a site in site/.
docs: $(ENVIRONMENT)
	NO_MKDOCS_2_WARNING=1 $(BIN)/mkdocs build --strict

# Runs the notebooks and saves their outputs.
notebooks: $(ENVIRONMENT)
	$(BIN)/python -m tests.notebook.running notebooks/*.ipynb

check-gpu check-tpu: check-%: $(ENVIRONMENT)
	$(BIN)/python -m pip install --quiet --editable '.[$*]'
	$(BIN)/python -m tests.targets.devices $*

# The front end on another interpreter, with no TensorFlow installed: make test-frontend VERSION=3.13
test-frontend:
	python$(VERSION) -m venv .venv-$(VERSION)
	.venv-$(VERSION)/bin/python -m pip install --quiet gast astunparse pytest ipython
	.venv-$(VERSION)/bin/python -m pytest -q tests/frontend

$(BIN)/python:
	$(PYTHON) -m venv .venv

$(ENVIRONMENT): pyproject.toml | $(BIN)/python
	$(INSTALL) --editable '.[dev]'
	touch $@ $(DEMO_ENVIRONMENT)

$(DEMO_ENVIRONMENT): pyproject.toml | $(BIN)/python
	$(INSTALL) --editable '.[tensorflow]'
	touch $@
