PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo test test-slow lint docs fit postgres postgres-stop

install: .venv/installed

.venv/installed: pyproject.toml requirements.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install -q -e '.[mcp,web]'
	$(BIN)/python -m compileall -q tiermem
	@touch $@

.venv/developing: .venv/installed
	$(BIN)/python -m pip install -q -e '.[dev]'
	@touch $@

demo: install
	@$(BIN)/python examples/demo.py

test: .venv/developing
	$(BIN)/python -m pytest -q -n 3 --dist worksteal -m "not slow"

test-slow: .venv/developing
	$(BIN)/python -m pytest -q -n 3 --dist worksteal -m slow

lint: .venv/developing
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

docs: install
	$(BIN)/python scripts/command_reference.py > docs/commands.md

# Each model takes the one before it as an input. docs/benchmarks.md says what RECALL and REAL hold.
fit: install
	$(if $(and $(RECALL),$(REAL)),,$(error Name the data: make fit RECALL='FOLDER...' REAL=FOLDER))
	$(BIN)/python -m pip install -q -e '.[fit]'
	$(BIN)/python benchmarks/fit_answering.py
	$(BIN)/python benchmarks/fit_ranking.py $(RECALL)
	$(BIN)/python benchmarks/fit_gate.py $(REAL)

postgres:
	$(PYTHON) scripts/postgres.py start

postgres-stop:
	$(PYTHON) scripts/postgres.py stop
