PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-heavy lint bench

demo: .venv/.base
	$(BIN)/offdiag report src/offdiag/data/digits.csv

test: .venv/.test
	$(BIN)/pytest -q -n 2 -m "not heavy"

# PyTorch, Keras, Lightning, Transformers, Spark (which needs Java), Dask, Chromium and mypy.
test-heavy: .venv/.test .venv/.heavy .venv/.lint
	$(BIN)/pytest -q -m heavy

lint: .venv/.test .venv/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/.test .venv/.heavy .venv/.bench
	$(BIN)/python benchmarks/run.py

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.base: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q "pip>=25.1"
	$(BIN)/python -m pip install -q -e .
	touch $@

.venv/.%: .venv/.base
	$(BIN)/python -m pip install -q --group $*
	touch $@
