PYTHON ?= python3
CORES ?= all
BIN := .venv/bin
# Region names are in file names, which Snakemake would write in the locale's encoding.
export PYTHONUTF8 = 1

.PHONY: run install test test-lowest test-cluster test-gpu lint

# ARGS goes to `probegrid run`, as in: make ARGS="--configfile my.yaml"
run: install
	@$(BIN)/probegrid run --cores $(CORES) $(ARGS)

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
	$(BIN)/lint-imports --no-cache
	PATH="$(abspath $(BIN)):$$PATH" snakefmt --check Snakefile rules
	$(BIN)/snakemake --lint

# Hundreds of processes import the library, and some machines forbid them to keep its bytecode.
test: lint
	$(BIN)/python -m compileall -q scripts
	OMP_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist loadfile

LOWEST ?= .venv-lowest
LOWER_BOUNDS := import sys, tomllib; ranges = tomllib.load(sys.stdin.buffer)["project"]["dependencies"]; print(*(each.partition(",")[0].replace(">=", "==") for each in ranges), sep="\n")

$(LOWEST)/installed: pyproject.toml envs/requirements-dev.txt
	$(PYTHON) -m venv --clear $(LOWEST)
	$(LOWEST)/bin/python -c '$(LOWER_BOUNDS)' < pyproject.toml > $(LOWEST)/requirements.txt
	$(LOWEST)/bin/pip install --quiet -r $(LOWEST)/requirements.txt -r envs/requirements-dev.txt
	$(LOWEST)/bin/pip install --quiet --no-deps --editable .
	touch $@

# The tests on the oldest version of each dependency that pyproject.toml allows. It needs Python
# 3.11, for which all of them have wheels. ARGS goes to pytest.
test-lowest: $(LOWEST)/installed
	OMP_NUM_THREADS=1 $(LOWEST)/bin/pytest $(or $(ARGS),-n 2 --dist loadfile)

# Starts a one-node Slurm on this machine, as root. See docs/clusters.md.
test-cluster: install
	PYTHONPATH=tests $(BIN)/python -m cluster.compare_runs $(MODEL)

# Holds a GPU to the CPU's numbers, and times a sweep on it. It needs no network.
test-gpu: install
	PYTHONPATH=tests $(BIN)/python -m cluster.compare_devices --device $(or $(DEVICE),cuda)

.venv-peers/installed: envs/requirements-peers.txt envs/requirements-auto-circuit.txt
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/pip install --quiet -r envs/requirements-peers.txt
	.venv-peers/bin/pip install --quiet --no-deps --upgrade --target .venv-peers/auto-circuit \
		-r envs/requirements-auto-circuit.txt
	touch $@

.PHONY: bench
BENCH := $(BIN)/python -m benchmarks
RUNS := benchmarks/results/runs
BENCH_RUN := $(BIN)/probegrid run --directory $(RUNS)
# bfloat16 is a gain only where the processor has it.
FASTEST ?= tolerance=0.005 $(if $(shell grep -sm1 bf16 /proc/cpuinfo),precision=bfloat16)

# It needs an idle machine. Each line can be run alone, and each part has a --help.
bench: install .venv-peers/installed
	$(BENCH).calibration
	$(BENCH).sweep
	$(BENCH).lengths
	$(BENCH).heads
	$(BENCH).edges
	$(BENCH).prefixes
	$(BENCH).extraction
	$(BENCH).behaviour $(if $(BLIMP),--blimp $(BLIMP))
	$(BENCH).texts
	$(BENCH).threads
	$(BENCH).scaling
	$(BENCH).large study
	$(BENCH).large study --model HuggingFaceTB/SmolLM2-1.7B --limits 3000 --pairs 12
	$(BENCH).large shape
	$(BENCH).large edges
	$(BENCH).iteration small
	$(BENCH).iteration edit
	$(BENCH).iteration decided
	$(BENCH).iteration busy
	rm -rf $(RUNS) && mkdir -p $(RUNS)
	start=$$(date +%s) && $(BENCH_RUN)/default > $(RUNS)/screen.txt 2>&1 && \
		$(BENCH).stages $(RUNS)/default/results --wall $$(($$(date +%s) - start)) \
		--screen $(RUNS)/screen.txt
	$(BENCH).probe_cell $(RUNS)/default/results
	$(BENCH).published $(RUNS)/default/results/scores.tsv
	$(BENCH_RUN)/exact results/scores.tsv --configfile benchmarks/modes.yaml
	$(BENCH_RUN)/fast results/scores.tsv --configfile benchmarks/modes.yaml --config $(FASTEST)
	$(BENCH).modes $(RUNS)/exact/results $(RUNS)/fast/results
