PYTHON ?= python$(file <.python-version)
# Sample Factory needs NumPy 1, which ends at Python 3.12, and so an environment of its own.
PEER_PYTHON ?= python3.11
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/uv pip install --quiet
PEER := .venv-sample-factory
# The tests start hundreds of processes, and each would compile its modules anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo lint pytest test bench findings

demo: $(VENV)/.installed
	$(BIN)/sensorium study demo

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# One process more than the 2 cores, because tests of faults spend time waiting.
pytest: $(VENV)/.installed-dev
	$(BIN)/pytest -n 3 --dist worksteal

test:
	$(MAKE) --jobs 2 --no-print-directory lint pytest

bench: $(VENV)/.installed-dev $(PEER)/.installed
	$(BIN)/python benchmarks/against_peers.py --sample-factory $(PEER)/bin/python
	$(BIN)/python benchmarks/learners.py
	$(BIN)/python benchmarks/split.py
	$(BIN)/python benchmarks/commands.py

findings: $(VENV)/.installed
	$(BIN)/python findings/build.py

$(VENV)/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --constraint constraints.txt uv
	$(INSTALL) --python $(BIN)/python --constraint constraints.txt --editable .
	touch $@

$(VENV)/.installed-dev: $(VENV)/.installed
	$(INSTALL) --python $(BIN)/python --constraint constraints.txt --editable '.[dev]'
	touch $@

$(PEER)/.installed: benchmarks/peers/requirements.txt | $(VENV)/.installed
	$(PEER_PYTHON) -m venv $(PEER)
	$(INSTALL) --python $(PEER)/bin/python --requirement $<
	touch $@
