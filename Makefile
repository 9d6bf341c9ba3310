PYTHON ?= python3
BIN := .venv/bin

.PHONY: audit test check

# A quick audit. More flags go in ARGS: make audit ARGS="--limit 100"
audit: .venv/installed
	$(BIN)/toolbias audit $(if $(findstring --limit,$(ARGS)),,--limit 10) $(ARGS)

test: check
	$(BIN)/pytest $(ARGS)

check: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

.venv/installed: pyproject.toml requirements.txt
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -r requirements.txt -e .
	touch $@

.venv/installed-dev: .venv/installed requirements-dev.txt
	$(BIN)/pip install --quiet -r requirements-dev.txt
	touch $@
