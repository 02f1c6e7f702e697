PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin
DEMO := build/demo
SYSTEM := $(shell uname -sm)
HAS_CUDA := $(filter Linux,$(SYSTEM))
EXTRA := $(if $(HAS_CUDA),cuda,bench)
PINS := -c constraints.txt
ifeq ($(SYSTEM),Darwin x86_64)
# The pinned Numba has no build for Intel Macs, so they take the last that has.
PINS := --only-binary=numba,llvmlite
endif

.PHONY: demo test lint docs fuzz trial bench gpu-check

demo: $(VENV)/.demo
	@rm -rf $(DEMO) && mkdir -p $(DEMO)
	@cp corpus/closures/array_callee/kernel.py $(DEMO)/loads.py
	@cp corpus/cuda/pair_moment/kernel.py $(DEMO)/pair_moment.py
	cd $(DEMO) && $(BIN)/kfix loads.py pair_moment.py; test $$? = 1
	cd $(DEMO) && $(BIN)/kfix bench loads.py --call "run()"
ifdef HAS_CUDA
	cd $(DEMO) && $(BIN)/kfix bench pair_moment.py --call "run()"
else
	@echo "The CUDA kernel is not measured: the demo installs numba-cuda only on Linux."
endif
	cd $(DEMO) && $(BIN)/kfix loads.py pair_moment.py --write

test: lint
	$(BIN)/pytest -n 2 --dist worksteal

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Rebuilds what is generated: the page of rules, and the corpus's expected diffs.
docs: $(VENV)/.dev
	$(BIN)/kfix rules --all > docs/rules.md
	$(BIN)/python tests/corpus_files.py

# Takes about 40 minutes on two cores, going by a run of 1,000 kernels.
fuzz: $(VENV)/.dev
	$(BIN)/python tests/fuzz/run.py --kernels 5000 --seed 1 --jobs 2

# Rewrites six real packages and runs tests of three. Takes about 20 minutes on one core.
trial: $(VENV)/.dev
	$(BIN)/python tests/trial/run_trial.py

# Takes about an hour on an idle machine. Pythran needs a C++ compiler.
bench: $(VENV)/.dev
	$(BIN)/pip install --quiet -c constraints.txt pythran
	$(BIN)/python tests/benchmarks/measure.py
	$(BIN)/python tests/benchmarks/nests.py
	$(BIN)/python tests/benchmarks/sweep.py
	$(BIN)/python tests/benchmarks/cuda_twins.py
	$(BIN)/kfix rules --all > docs/rules.md

# Runs the hardware tests and writes docs/gpu-timings.md. It installs nothing, so it needs no network.
GPU_PYTHON := $(or $(if $(filter file,$(origin PYTHON)),$(wildcard $(BIN)/python)),$(PYTHON))
gpu-check:
	@PYTHONPATH="$(CURDIR)/rewrite:$(CURDIR)/rules$${PYTHONPATH:+:$$PYTHONPATH}" \
		$(GPU_PYTHON) tests/benchmarks/gpu_check.py

$(VENV)/.demo: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet $(PINS) -e ".[$(EXTRA)]"
	@touch $@

$(VENV)/.dev: $(VENV)/.demo
	$(BIN)/pip install --quiet $(PINS) -e ".[$(EXTRA),dev]"
	@touch $@
