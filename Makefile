PYTHON ?= python$(shell cat .python-version)
VENV ?= .venv
BIN := $(VENV)/bin
NODE_MODULES := $(patsubst %/package-lock.json,%/node_modules/.package-lock.json,$(wildcard tests/*/package-lock.json))

.PHONY: demo test lint bench

demo: $(VENV)/.base
	$(BIN)/threadshift migrate examples/sample.jsonl --output demo-output --overwrite
	$(BIN)/threadshift verify demo-output
	$(BIN)/threadshift report demo-output

test: $(VENV)/.dev $(NODE_MODULES)
	$(BIN)/python -m pytest --numprocesses auto --dist loadfile $(ARGS)

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/.dev benchmarks/node_modules/.package-lock.json
	$(BIN)/python -m compileall -q threadshift transforms pipelines
	$(BIN)/python -m benchmarks.run $(ARGS)

$(VENV)/.base: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/.dev: $(VENV)/.base
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@

%/node_modules/.package-lock.json: %/package-lock.json
	cd $* && npm ci --no-audit --no-fund
