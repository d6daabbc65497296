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

# With the Python that has CUDA. It downloads nothing.
gpu:
	$(PYTHON) -m pytest -q tests/search/test_cuda.py tests/test_gpu.py
	$(PYTHON) benchmarks/speed.py --random_7b --sample 2
	$(PYTHON) benchmarks/training.py --random_7b --patch 10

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
