PYTHON ?= python3
BIN := .venv/bin
# torch goes in first and by its exact version, so that pip takes a build that is already at hand.
TORCH := $(shell grep '^torch==' constraints.txt)

# Compiling every installed module takes minutes, so Python compiles and keeps those that it imports.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint gpu

demo: .venv/.installed
	$(BIN)/rectify demo

test: .venv/.installed-dev
	$(BIN)/pytest -q -n 2 --dist worksteal

# With the Python that has CUDA. It downloads nothing, works for nine minutes, and carries on when run again.
gpu:
	PYTHONPATH=.:$$PYTHONPATH $(PYTHON) benchmarks/gpu.py runs/gpu $(OPTIONS)

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

.venv/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q --no-compile $(TORCH)
	$(BIN)/pip install -q --no-compile -c constraints.txt -e .
	touch $@

.venv/.installed-dev: .venv/.installed
	$(BIN)/pip install -q --no-compile -c constraints.txt -e '.[dev]'
	touch $@
