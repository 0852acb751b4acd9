PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: run demo test lint bench replay screenshots

run: $(VENV)/.runtime
	$(BIN)/swifty-tui $(ARGS)

demo: $(VENV)/.runtime
	$(BIN)/swifty-tui --demo

test: $(VENV)/.dev
	$(BIN)/pytest -q -n 3 $(ARGS)

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/.dev
	$(BIN)/python -m tests.benchmarks $(ARGS)

replay: $(VENV)/.runtime
	@$(BIN)/python -m tests.benchmarks.replay "$(RECORDING)" --window "$(or $(WINDOW),200000)" $(ARGS)

screenshots: $(VENV)/.dev
	$(BIN)/python -m tests.support.screenshots

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.runtime: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e .
	touch $@

$(VENV)/.dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e '.[dev]'
	touch $@ $(VENV)/.runtime
