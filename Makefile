PYTHON ?= python3
PORT ?= 8000
# For example: make test TESTS="tests/cli -x"
TESTS ?= --numprocesses 2 --dist loadfile

BIN := .venv/bin
INSTALL := $(BIN)/pip install --constraint requirements.lock
EVERYTHING := --editable '.[demo,dgl,postgres,ray,s3,text]' --group dev

.PHONY: demo test lint install install-gpu lock

demo: .venv/.installed
	$(BIN)/sagerec demo --port $(PORT)

test: .venv/.installed-dev
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest $(TESTS)

lint: .venv/.installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

install: .venv/.installed

# The two builds of FAISS overwrite each other's files, and pip doesn't notice.
install-gpu: .venv/.installed
	$(BIN)/pip uninstall --yes faiss-cpu faiss-gpu
	$(INSTALL) --group gpu

# Pins what is new and drops what is unused. To upgrade a package, delete its line first.
lock: | $(BIN)/pip
	$(INSTALL) $(EVERYTHING) --group benchmarks --dry-run --ignore-installed --quiet --report .venv/resolved.json
	$(BIN)/python .ci/pin.py .venv/resolved.json requirements.lock

$(BIN)/pip:
	$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or later is needed: set PYTHON=")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --upgrade 'pip>=25.1'

.venv/.installed: pyproject.toml requirements.lock | $(BIN)/pip
	$(INSTALL) --editable '.[demo]'
	touch $@

.venv/.installed-dev: pyproject.toml requirements.lock | $(BIN)/pip
	$(INSTALL) $(EVERYTHING)
	touch $@ .venv/.installed
