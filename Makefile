# Every target sets up .venv by itself. Choose the interpreter with `make PYTHON=python3.12 ...`.
PYTHON ?= python3
VENV ?= .venv
SEED ?= 0
BIN := $(VENV)/bin
READY := $(VENV)/.installed

# dm_control needs labmaze, which has no wheels past Python 3.12.
EXTRAS ?= $(shell $(PYTHON) -c 'import sys; print("dev,twin" if sys.version_info < (3, 13) else "dev")')

.PHONY: test train lint benchmark reproduce figures install

test: $(READY)
	$(BIN)/pytest

train: $(READY)
	$(BIN)/forecaster train EgoAntMaze-S-v0 --steps 1e6 --seed $(SEED) --out runs/s
	$(BIN)/forecaster video runs/s --out runs/s/rollout.mp4

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

benchmark: $(READY)
	$(BIN)/python benchmarks/environments.py
	$(BIN)/python benchmarks/agent.py
	$(BIN)/python benchmarks/interfaces.py
	$(BIN)/python benchmarks/replay.py
	$(BIN)/python benchmarks/runs.py

reproduce: $(READY)
	$(BIN)/python benchmarks/reproduce.py
	$(BIN)/python benchmarks/milestones.py
	$(BIN)/python benchmarks/search.py
	$(BIN)/python benchmarks/figures.py

figures: $(READY)
	$(BIN)/python benchmarks/figures.py

install: $(READY)

$(READY): setup.cfg pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --constraint constraints.txt --editable ".[$(EXTRAS)]"
	touch $@
