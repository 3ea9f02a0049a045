PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: setup demo test lint pytest bench gpu

setup: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@

demo: setup
	$(BIN)/framewalk demo

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

pytest: setup
	OMP_NUM_THREADS=1 PYTHONDONTWRITEBYTECODE= $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal

test: setup
	$(MAKE) --jobs 2 --no-print-directory lint pytest

bench: setup
	missed=0; for name in verify cells rl preferences scaling pictures; do \
	    $(BIN)/python benchmarks/$$name.py || missed=1; \
	done; exit $$missed

gpu: setup
	$(BIN)/python benchmarks/gpu.py
