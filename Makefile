PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt
COMPILE := $(BIN)/python -m compileall -q tools workers orchestrator
export PATH := $(CURDIR)/$(BIN):$(CURDIR)/.local/bin:$(PATH)

.PHONY: demo install test lint bench constraints

demo: install
	$(BIN)/python -m scripts.demo

install: .venv/installed

test: .venv/installed-test
	scripts/provide-programs.sh
	$(MAKE) --no-print-directory lint
	$(BIN)/pytest -q -n auto --maxprocesses 4 --dist worksteal

lint: .venv/installed-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/installed-test
	$(BIN)/python -m benchmarks

# Pins the newest releases that work together.
constraints:
	rm -rf .local/pins && $(PYTHON) -m venv .local/pins
	.local/pins/bin/pip install --quiet --editable '.[test]'
	.local/pins/bin/pip freeze --exclude-editable > constraints.txt

$(BIN)/pip:
	scripts/make-venv.sh $(PYTHON)

.venv/installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(PIP) --editable .
	$(COMPILE)
	touch $@

.venv/installed-test: pyproject.toml constraints.txt | $(BIN)/pip
	$(PIP) --editable '.[test]'
	$(COMPILE)
	touch $@ .venv/installed
