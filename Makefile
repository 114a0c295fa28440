PYTHON ?= python3
BIN := .venv/bin
# pip's default torch for Linux is a CUDA build of several GB. `make install TORCH=torch` takes it.
TORCH ?= torch==2.13.0+cpu
TORCH_INDEX ?= https://download.pytorch.org/whl/cpu

.PHONY: install serve demo test quick benchmark

install: .venv/installed

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	@# Debian 12's pip rejects wheels on PyTorch's index, over how their names are spelled.
	$(BIN)/pip install -q --upgrade pip
	@echo "Installing torch, as a CPU build if there is one for this machine"
	@$(BIN)/pip install -q '$(TORCH)' 2>/dev/null \
		|| $(BIN)/pip install -q --retries 1 --timeout 15 --index-url $(TORCH_INDEX) torch \
		|| echo "No CPU build was found, so pip will take its default one"
	$(BIN)/pip install -q -e .
	touch $@

.venv/installed-dev: .venv/installed
	$(BIN)/pip install -q -e '.[dev]'
	touch $@

serve: install
	$(BIN)/longrecall serve $(ARGS)

demo: install
	$(BIN)/python examples/demo.py

test: .venv/installed-dev
	$(BIN)/ruff format --check .
	$(BIN)/ruff check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest -n auto --maxprocesses 4 $(ARGS)

quick: .venv/installed-dev
	$(BIN)/pytest -n auto --maxprocesses 4 -q -m "not slow" $(ARGS)

benchmark: .venv/installed-dev
	$(BIN)/python -m benchmarks $(ARGS)
