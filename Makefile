# make pretrain CORPUS=notes/ TOKENIZER=char ARGS="--steps 500"
PYTHON ?= python3
BIN := .venv/bin
SOURCE := configs recipes scripts tokenizer package/__init__.py package/py.typed
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable

# Only values given on make's command line count. The shell reads them from its environment, so they stay text.
option = $(if $(filter command line,$(origin $(1))),$(2) "$$$(1)")
TEXT = $(call option,CORPUS,--corpus)

.PHONY: help setup pretrain compare search hub ui test test-browser test-llama-cpp lint faults bench bench-claims bench-scale bench-sizing bench-wide

help: ## List the targets
	@sed -n 's/^\([a-z-]*\):.*## /\1\t/p' Makefile | expand -t 15

setup: .venv/.core ## Install lmlab into .venv

pretrain: .venv/.core ## Train a tokenizer and a GPT-2 (CORPUS=, TOKENIZER=, ARGS=)
	@$(BIN)/lmlab pretrain $(TEXT) $(call option,TOKENIZER,--tokenizer) $(ARGS)

compare: .venv/.core ## Rank tokenizers at three budgets (CORPUS=, TOKENIZERS=, ARGS=)
	@$(BIN)/lmlab compare $(TEXT) $(call option,TOKENIZERS,--tokenizers) $(ARGS)

search: .venv/.core ## Find the best tokenizer for a text (CORPUS=, ARGS=)
	@$(BIN)/lmlab search $(TEXT) $(ARGS)

hub: .venv/.core ## Serve the local model hub
	@$(BIN)/lmlab hub serve $(ARGS)

ui: .venv/.ui ## Serve the web page
	@$(BIN)/lmlab ui $(TEXT) $(ARGS)

test: .venv/.dev ## Run the tests
	$(BIN)/pytest $(ARGS)

test-browser: .venv/.dev .venv/.ui ## Test the report and the page in Chromium, which must be on PATH
	$(BIN)/pytest -m browser tests/browser $(ARGS)

test-llama-cpp: .venv/.dev ## Test exports against llama.cpp, which must be on PATH or in LLAMA_CPP_BIN
	$(BIN)/pytest -m llama_cpp $(ARGS)

lint: .venv/.dev .venv/.ui ## Check style, types and the direction of imports
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy -p lmlab
	$(BIN)/lint-imports --no-cache

faults: .venv/.core ## Kill runs and pushes, damage files and fill the disk, and check that nothing is lost
	$(BIN)/python -m lmlab.scripts.bench.faults $(ARGS)

bench: .venv/.core ## Time lmlab against its peers (docs/benchmarks.md)
	$(BIN)/python -m lmlab.scripts.bench.speed $(ARGS)

bench-claims: .venv/.core ## Test the verdict and the search against longer runs (ARGS="verdict CORPUS...")
	$(BIN)/python -m lmlab.scripts.bench.claims $(ARGS)

bench-scale: .venv/.core ## Time the preparation of up to 1 GB of generated text
	$(BIN)/python -m lmlab.scripts.bench.scale $(ARGS)

bench-sizing: .venv/.core ## Hold the sizing rule against its neighbours (ARGS=CORPUS...)
	$(BIN)/python -m lmlab.scripts.bench.sizing $(ARGS)

bench-wide: .venv/.ui ## Time every command, the server and the page, on small and large inputs
	$(BIN)/python -m lmlab.scripts.bench.wide

$(BIN)/python:
	$(PYTHON) -m venv .venv

# Editors and mypy cannot follow an editable install that maps folders, so they get those folders as links.
.venv/.core: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing lmlab into .venv. The first time takes a few minutes." >&2
	@$(INSTALL) . >&2
	@mkdir -p .venv/links/lmlab && cd .venv/links/lmlab && for name in $(SOURCE); do ln -sfn "../../../$$name" "$${name##*/}"; done
	@echo ../../../links > "$$($(BIN)/python -c 'import site; print(site.getsitepackages()[0])')/lmlab-links.pth"
	@touch $@

.venv/.dev .venv/.ui: .venv/.%: .venv/.core
	@$(INSTALL) ".[$*]" >&2
	@touch $@
