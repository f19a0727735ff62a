VERSION := $(shell cat .python-version)
PYTHON ?= python$(VERSION)
VENV ?= .venv
BIN := $(VENV)/bin
INSTALLED := $(VENV)/.installed
PYTEST := $(BIN)/python -m pytest --numprocesses=2 --dist=worksteal

.PHONY: install run test test-slow test-browser test-wheel lint format requirements

install: $(INSTALLED)

# --no-deps, because requirements.txt overrides two of TF-Agents' pins, and the tests take
# carl-bench without its own.
$(INSTALLED): requirements.txt setup.py .python-version
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --no-deps --requirement requirements.txt carl-bench==1.1.1
	$(BIN)/python -m pip install --quiet --no-deps --no-build-isolation --editable .
	touch $@

run: $(INSTALLED)
	$(BIN)/carla-tf train --root_dir=runs/default

test: $(INSTALLED)
	$(PYTEST) -m "not slow and not wheel and not browser"

test-slow: $(INSTALLED)
	$(PYTEST) -m slow

test-browser: $(INSTALLED)
	$(BIN)/python -m pytest -m browser

# Installs the package as users do, into new environments.
test-wheel: $(INSTALLED)
	$(BIN)/python -m pytest -m wheel

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

format: $(INSTALLED)
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .

requirements: $(INSTALLED)
	$(BIN)/uv pip compile setup.py --extra=dev --override=requirements-overrides.txt --universal \
		--upgrade --python-version=$(VERSION) --no-header --no-annotate --quiet --output-file=requirements.txt
