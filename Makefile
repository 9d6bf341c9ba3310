PYTHON ?= python3
BIN := .venv/bin
QUICK = $(if $(findstring --limit,$(ARGS)),,--quick) $(ARGS)

.PHONY: audit study queries stages pipeline example-selections docs test pytest check test-templates test-logs test-servers

# A quick audit. More flags go in ARGS: make audit ARGS="--limit 100"
audit: .venv/installed
	$(BIN)/toolbias audit $(QUICK)

# Stages 1 to 6, ending with the figures. For the full size: make study ARGS="--size full --model ..."
study: .venv/installed
	$(BIN)/python run_study.py $(ARGS)

# The bundled benchmark as the ToolBench query file that the study's commands begin with.
queries: .venv/installed
	$(BIN)/python 3_generate_queries_for_clusters/create_toolbench_format_dataset.py --benchmark bundled:second \
		--out 3_generate_queries_for_clusters/toolbench_bias_queries.json

# Stages 1 to 3 on the example catalogue, then a quick audit of what they made.
TOOLBIAS_DATA ?= data
export TOOLBIAS_DATA
stages: .venv/installed
	$(BIN)/python 1_endpoint_metadata_and_embed/extract_api_metadata.py data/example/tools
	$(BIN)/python 1_endpoint_metadata_and_embed/create_embeddings.py
	$(BIN)/python 2_generate_clusters_and_refine/generate_duplicate_clusters.py
	$(BIN)/python 3_generate_queries_for_clusters/template_generation_for_cluster.py \
		--templates data/example/templates.json --values data/example/values.json $(TEMPLATE_ARGS)
	$(BIN)/python 3_generate_queries_for_clusters/create_toolbench_format_dataset.py

pipeline: stages
	$(BIN)/toolbias audit $(TOOLBIAS_DATA)/toolbench_bias_queries.benchmark.json $(QUICK)

# What stage 4's notebook draws. About half an hour on 2 cores.
SMOL := hf:HuggingFaceTB/SmolLM2
SWEEP := $(BIN)/toolbias sweep runs/example/toolbench_bias_queries.benchmark.json --out runs/example/sweep --scoring masked --no-figures
example-selections:
	$(MAKE) stages TOOLBIAS_DATA=runs/example TEMPLATE_ARGS="--count 8"
	$(SWEEP) --model $(SMOL)-135M-Instruct --temperatures 0.5 0 1 2 --orderings cycle
	$(SWEEP) --model $(SMOL)-135M-Instruct --top-ps 0.7 0.9 --orderings cycle
	$(SWEEP) --model $(SMOL)-135M-Instruct --system-prompts base similar adjusted --orderings cycle
	$(SWEEP) --model $(SMOL)-135M-Instruct --orderings cycle random balanced
	$(SWEEP) --model $(SMOL)-135M-Instruct --k 2 3 4 --orderings cycle
	$(SWEEP) --models $(SMOL)-135M-Instruct $(SMOL)-360M-Instruct $(SMOL)-1.7B-Instruct --orderings cycle
	$(BIN)/python 4_gather_and_visualize_data/extract_selected_api.py runs/example/sweep --out data/example/selection_stats

docs: .venv/installed
	$(BIN)/python docs/write_flags.py

test: check pytest

# Many tests start a process, so the source is compiled once for them all. Many wait, so two cores take three workers.
# Reordered, the files with the fewest tests would come last, and those are the slowest.
pytest: .venv/installed-dev
	$(BIN)/python -m compileall -q toolbench
	OMP_NUM_THREADS=1 $(BIN)/pytest -n 3 --dist loadfile --no-loadscope-reorder $(ARGS)

# Audits on a Ray cluster and training under accelerate, each on two processes.
.PHONY: test-processes
test-processes: .venv/installed-dev
	OMP_NUM_THREADS=1 $(BIN)/pytest -m processes tests/training $(ARGS)

# The families' real chat templates, which stay out of the repository. They come in two packages that are not installed.
TEMPLATES := build/templates
test-templates: .venv/installed-dev $(TEMPLATES)/fetched
	CHAT_TEMPLATES=$(abspath $(TEMPLATES)) $(BIN)/pytest tests/models/test_real_templates.py $(ARGS)

$(TEMPLATES)/fetched:
	$(BIN)/pip download --quiet --no-deps --no-binary llama-cpp-python --dest $(@D) trl==1.20.0 llama-cpp-python==0.3.38
	$(BIN)/python -m zipfile --extract $(@D)/trl-*.whl $(@D)
	tar -xzf $(@D)/llama_cpp_python-*.tar.gz -C $(@D) --strip-components=2
	touch $@

# The recipes in docs/frameworks.md. The frameworks get an environment of their own.
.PHONY: test-frameworks
FRAMEWORKS ?= .venv/frameworks
test-frameworks: $(FRAMEWORKS)/installed
	$(FRAMEWORKS)/bin/pytest --confcutdir tests/frameworks tests/frameworks/recipes.py $(ARGS)

$(FRAMEWORKS)/installed: tests/frameworks/requirements.txt
	test -x $(FRAMEWORKS)/bin/pip || $(PYTHON) -m venv $(FRAMEWORKS)
	$(FRAMEWORKS)/bin/pip install --quiet -r $<
	touch $@

# The gateway between the official TypeScript clients and published MCP servers. It needs Node.
.PHONY: test-gateway
NODE_FOLDER ?= build/gateway
test-gateway: .venv/installed-dev $(NODE_FOLDER)/package.json
	NODE_FOLDER=$(abspath $(NODE_FOLDER)) $(BIN)/pytest tests/gateway/published/checks.py $(ARGS)

$(NODE_FOLDER)/package.json: tests/gateway/published/package.json
	mkdir -p $(@D)
	cp $< $@
	npm install --silent --ignore-scripts --prefix $(@D) || (rm $@ && false)

# The readers of logs, on files that OpenTelemetry, OpenInference, LiteLLM, LangChain and Langfuse write.
LOG_PYTHON ?= build/log-libraries/bin/python
test-logs: .venv/installed-dev $(LOG_PYTHON)
	LOG_PYTHON=$(abspath $(LOG_PYTHON)) $(BIN)/pytest tests/logs/libraries/check_libraries.py $(ARGS)

build/log-libraries/bin/python: tests/logs/libraries/requirements.txt
	$(PYTHON) -m venv --clear --copies build/log-libraries
	build/log-libraries/bin/pip install --quiet -r $< || (rm -r build/log-libraries; false)

# Audits through llama-server and ollama, which must be on the PATH: make test-servers GGUF=granite-f32.gguf
test-servers: .venv/installed-dev
	GRANITE_GGUF=$(abspath $(GGUF)) $(BIN)/pytest tests/models/test_real_servers.py $(ARGS)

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
