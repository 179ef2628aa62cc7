PYTHON ?= python3
BIN = .venv/bin
SUDO = $(if $(filter 0,$(shell id -u)),,sudo)
# Without cached bytecode, every process would compile the libraries again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-slow lint browser

demo: .venv/installed
	$(BIN)/workbench search examples/ames.csv --target Sale_Price

test: .venv/installed
	$(BIN)/pytest -q -rsfE -n auto --maxprocesses 4 -m 'not slow'

test-slow: .venv/installed
	$(BIN)/pytest -q -rsfE -n auto --maxprocesses 4 -m slow

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The browser tests need Debian's Chromium, and are skipped without it.
browser:
	command -v chromium || { $(SUDO) apt-get update -qq && $(SUDO) apt-get install -qq -y --no-install-recommends chromium fonts-liberation; }

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --no-compile --editable '.[onnx,test,lint]'
	@# The first import compiles what a search uses, in a few seconds. Compiling everything would take a minute.
	$(BIN)/workbench plugins > /dev/null & $(BIN)/python -c 'import workbench.jobs.search' && wait
	touch $@
