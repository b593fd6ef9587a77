PYTHON ?= python3
BIN := .venv/bin

.PHONY: install run quick test verify lint docs bench

install: .venv/.installed

.venv/.installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	$(BIN)/python -m compileall -q adjbai
	touch $@

.venv/.installed-dev: .venv/.installed
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@

run: .venv/.installed
	$(BIN)/adjbai run examples/quickstart.toml

quick: .venv/.installed-dev
	$(BIN)/pytest --numprocesses auto --dist loadfile -m "not server and not verify"

# The server tests stay together in one process, and the other tests run beside them.
test: .venv/.installed-dev
	$(BIN)/pytest --numprocesses auto --dist loadgroup -m "not verify"

verify: .venv/.installed-dev
	$(BIN)/pytest --numprocesses auto --dist loadgroup -m verify

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/.installed-dev
	$(BIN)/python docs/tools/gather.py
	$(BIN)/zensical build --clean --strict

bench: .venv/.installed-dev
	$(BIN)/python -m benchmarks
