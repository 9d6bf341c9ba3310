PYTHON ?= python3
BIN := .venv/bin
QUICK = $(if $(findstring --limit,$(ARGS)),,--limit 10) $(ARGS)

.PHONY: audit pipeline test check

# A quick audit. More flags go in ARGS: make audit ARGS="--limit 100"
audit: .venv/installed
	$(BIN)/toolbias audit $(QUICK)

# Stages 1 to 3 on the example catalogue, then a quick audit of what they made.
TOOLBIAS_DATA ?= data
export TOOLBIAS_DATA
pipeline: .venv/installed
	$(BIN)/python 1_endpoint_metadata_and_embed/extract_api_metadata.py
	$(BIN)/python 1_endpoint_metadata_and_embed/create_embeddings.py
	$(BIN)/python 2_generate_clusters_and_refine/generate_duplicate_clusters.py
	$(BIN)/python 3_generate_queries_for_clusters/template_generation_for_cluster.py
	$(BIN)/python 3_generate_queries_for_clusters/create_toolbench_format_dataset.py
	$(BIN)/toolbias audit $(TOOLBIAS_DATA)/toolbench_bias_queries.benchmark.json $(QUICK)

test: check
	OMP_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist loadfile $(ARGS)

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
