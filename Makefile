# Every target sets up .venv by itself. Choose the interpreter with `make PYTHON=python3.14 ...`.
PYTHON ?= python3
VENV ?= .venv
SEED ?= 0
BIN := $(VENV)/bin
READY := $(VENV)/.installed

.PHONY: test train lint benchmark reproduce figures install twin

test: $(READY)
	$(BIN)/pytest --numprocesses 2 --dist loadfile

train: $(READY)
	$(BIN)/forecaster train EgoAntMaze-S-v0 --steps 1e6 --seed $(SEED) --out runs/s
	$(BIN)/forecaster video runs/s --out runs/s/rollout.mp4

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

benchmark: twin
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

# Needs Python 3.14: dm_control's dm-tree has no build for 3.15.
twin: $(VENV)/.twin

$(VENV)/.twin: $(READY) tools/install_labmaze.sh
	tools/install_labmaze.sh $(BIN)/python
	$(BIN)/pip install --constraint constraints.txt --editable ".[twin]"
	touch $@

$(READY): setup.cfg pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --constraint constraints.txt --editable ".[dev]"
	touch $@
