PYTHON ?= python3
BIN := .venv/bin
INSTALL ?= $(BIN)/python -m pip install

# The newest CUDA that the driver supports picks CuPy's build; from driver 610 its label is "CUDA UMD Version".
# CUDA 13 dropped cards before compute capability 7.5.
CUDA := $(shell nvidia-smi 2>/dev/null | sed -n 's/.*CUDA [A-Z ]*Version: *\([0-9]*\).*/\1/p')
OLD_CARD := $(shell nvidia-smi --query-gpu=compute_cap --format=csv,noheader 2>/dev/null | grep -E '^([0-6]\.|7\.[0-4])')
EXTRA := $(if $(filter-out 10 11,$(CUDA)),$(if $(or $(filter 12,$(CUDA)),$(OLD_CARD)),cuda12,cuda13))

PYTEST := $(BIN)/python -m pytest --dist loadfile --no-loadscope-reorder

.PHONY: demo quick test thorough lint

demo: .venv/installed
	$(BIN)/qsweep run frozenlake

quick: lint
	$(PYTEST) -n 2 --quick

# On two cores, a third worker uses the time that the others spend waiting for Ray and MLflow.
test: .venv/installed-dev
	$(PYTEST) -n 3

thorough: .venv/installed-dev
	$(PYTEST) -n 3 --thorough

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("qsweep needs Python 3.11 or later: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(INSTALL) --quiet --editable '.$(if $(EXTRA),[$(EXTRA)])'
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/python
	$(INSTALL) --quiet --editable '.[dev,$(or $(EXTRA),nvrtc)]'
	touch $@ .venv/installed
