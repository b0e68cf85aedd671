PYTHON ?= python3
CORES ?= all
BIN := .venv/bin

.PHONY: run install test lint

# ARGS goes to Snakemake, as in: make ARGS="--configfile my.yaml"
run: install
	$(BIN)/snakemake --quiet rules --cores $(CORES) $(ARGS)

install: .venv/installed

.venv/installed: envs/requirements.txt envs/requirements-dev.txt
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("probegrid needs Python 3.11 or later. Name one, as in: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -r envs/requirements.txt -r envs/requirements-dev.txt
	$(BIN)/pip install --quiet --no-deps --editable .
	touch $@

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	PATH="$(abspath $(BIN)):$$PATH" snakefmt --check Snakefile rules
	$(BIN)/snakemake --lint

test: lint
	$(BIN)/pytest -n 2 --dist loadfile
