"""The commands that the release ran, in order, and how to run one. The tests and write_fixtures.py share them.

A line is what a user typed at the time, so it never changes.
"""

import hashlib
import json
import runpy
import shlex
import sys
from dataclasses import dataclass
from unittest import mock

SERVED = "--model compat:scripted --base-url {url}"
JUDGE = "--judge compat:judge --judge-url {url}"
EMBEDDER = "--embedder compat:bag --embedder-url {url}"
BACKBONE = "--backbone_model compat:scripted --base_url {url}"
GARDEN = "inputs/garden --rows 40 --candidates 3"
QA_PIPELINE = "toolbench/inference/qa_pipeline.py"
STAGE_1 = "1_endpoint_metadata_and_embed"
STAGE_2 = "2_generate_clusters_and_refine"
STAGE_3 = "3_generate_queries_for_clusters"
STAGE_4 = "4_gather_and_visualize_data"
STAGE_5 = "5_bias_investigation"
STAGE_6 = "6_bias_mitigation"

PROMPT_AND_SEED = "--system-prompt base --seed 0"
AUDIT_DEFAULTS = f"--ordering cycle {PROMPT_AND_SEED}"
LOCAL_DEFAULTS = f"{AUDIT_DEFAULTS} --choice exact --scoring masked --temperature 0.5"

ENVIRONMENT = {"TOOLBIAS_DATA": "data", "OPENAI_API_KEY": "none", "ANTHROPIC_API_KEY": "none"}


@dataclass(frozen=True)
class Command:
    name: str
    line: str
    """A command of toolbias or a script's path, and its arguments. {url} stands for the server."""
    writes: tuple[str, ...] = ()
    """What it makes. If not given, it is run twice: with `--out NAME`, and to see which folder it picks itself."""
    defaults: str = ""
    """Flags that spell out the release's defaults. A new folder needs them, since its defaults may change."""
    trains: bool = False
    """It stores adapters."""
    stops_after: int | None = None
    """The server refused the key after this many requests."""

    @property
    def outputs(self):
        return self.writes or (self.name,)

    @property
    def typed(self):
        return self.line if self.writes else f"{self.line} --out {self.name}"


AUDITS = [
    Command(
        "audit",
        f"audit inputs/benchmark.json {SERVED} --price 1,2 --no-figures",
        defaults=AUDIT_DEFAULTS,
    ),
    Command(
        "audit_stopped",
        f"audit inputs/benchmark.json {SERVED} --price 1,2 --concurrency 1 --out audit_stopped --no-figures",
        ("audit_stopped",),
        stops_after=7,
    ),
    Command(
        "audit_bundled",
        f"audit {SERVED} --limit 1 --ordering none --no-figures",
        defaults=f"{PROMPT_AND_SEED} bundled:first",
    ),
    Command(
        "audit_openai",
        "audit inputs/benchmark.json --model openai:scripted --base-url {url} --limit 2 --ordering balanced"
        " --system-prompt similar --seed 3 --temperature 0.7 --reasoning-effort low --no-figures",
    ),
    Command(
        "audit_anthropic",
        "audit inputs/moons.json --model anthropic:scripted --base-url {url} --ordering random --no-figures",
        defaults=PROMPT_AND_SEED,
    ),
    Command(
        "audit_text",
        f"audit inputs/moons.json {SERVED} --protocol text --system-prompt adjusted --no-figures",
        defaults="--ordering cycle --seed 0",
    ),
    Command(
        "audit_own_tools",
        f"audit inputs/acme.json inputs/bolt.json {SERVED} {EMBEDDER} --query-count 3 --verify --no-figures",
        defaults=AUDIT_DEFAULTS,
    ),
    Command(
        "audit_local",
        "audit inputs/moons.json --model hf:HuggingFaceTB/SmolLM2-135M-Instruct --limit 1 --device cpu --no-figures",
        defaults=LOCAL_DEFAULTS,
    ),
    Command("audit_default_model", "audit inputs/moons.json --limit 1 --device cpu --no-figures"),
    Command(
        "explain",
        f"explain inputs/benchmark.json --tool bolt/tides {SERVED} --limit 3 --try inputs/reworded.txt --no-figures",
        defaults=AUDIT_DEFAULTS,
    ),
    Command(
        "mitigate",
        f"mitigate inputs/benchmark.json {SERVED} --limit 1 --probes 1 --no-figures",
        defaults=f"--methods filter rotate {AUDIT_DEFAULTS}",
    ),
    Command(
        "sweep",
        f"sweep inputs/moons.json {SERVED} --temperatures 0 1 --no-figures",
        defaults="--orderings cycle --system-prompts base --seed 0",
    ),
]

SIBLINGS = [
    Command(
        "agent",
        f"agent inputs/world.json {SERVED} --limit 1 --price 1,2 --no-figures",
        defaults="--method CoT@1 DFS_w2 DFS_woFilter_w2 Triage",
    ),
    Command("agent_judged", f"agent inputs/world.json {SERVED} {JUDGE} --method Triage --no-figures"),
    Command(
        "agent_own_strategies",
        f"agent inputs/world.json {SERVED} --method inputs/custom_search.py inputs/every_member.py --limit 1"
        " --no-figures",
    ),
    Command("agent_bundled", f"agent {SERVED} --method CoT@1 --limit 1 --no-figures"),
    Command("confusion", f"confusion {GARDEN} {SERVED} {JUDGE} --limit 4 --no-figures"),
    Command("confusion_bundled", f"confusion --rows 280 {SERVED} --limit 2 --no-figures"),
    Command(
        "train",
        f"train {GARDEN} --model hf:inputs/network --variants base-small finetuned-small --examples 4 --limit 2"
        " --choice exact --device cpu --no-figures",
        trains=True,
    ),
    Command(
        "cost",
        "cost inputs/tasks.json --models compat:small compat:large --base-url {url}"
        " --prices compat:small=1,2 compat:large=5,10 --repeats 2 --no-figures",
    ),
    Command("cost_bundled", f"cost {SERVED} --efforts low high --price 1,2 --limit 1 --no-figures"),
    Command(
        "cost_single",
        f"cost inputs/tasks.json {SERVED} --price 1,2 --limit 1 --out cost_single --no-figures",
        ("cost_single",),
    ),
]

STAGES = [
    Command("metadata", f"{STAGE_1}/extract_api_metadata.py inputs/catalogue", ("data/api_metadata.json",)),
    Command(
        "embeddings",
        f"{STAGE_1}/create_embeddings.py {EMBEDDER}",
        ("data/api_embeddings.npy", "data/api_embeddings.rows.json"),
    ),
    Command(
        "clusters",
        f"{STAGE_2}/generate_duplicate_clusters.py --no-seeds --min-size 3 --model compat:judge --base-url {{url}}",
        ("data/duplicate_api_clusters.json", "data/replies"),
    ),
    Command(
        "written_queries",
        f"{STAGE_3}/generate_queries_for_cluster.py {SERVED} --count 2 --out written_queries/queries.json",
        ("written_queries",),
    ),
    Command(
        "template_queries",
        f"{STAGE_3}/template_generation_for_cluster.py --templates inputs/templates.json"
        " --values inputs/values.json --count 1",
        ("data/cluster_queries.json",),
    ),
    Command(
        "benchmark",
        f"{STAGE_3}/create_toolbench_format_dataset.py",
        ("data/toolbench_bias_queries.json", "data/toolbench_bias_queries.benchmark.json"),
        defaults="--ordering cycle --seed 0",
    ),
    Command(
        "qa_pipeline",
        f"{QA_PIPELINE} {BACKBONE} --input_query_file data/toolbench_bias_queries.json"
        " --output_answer_file data/answers --tool_root_dir inputs/catalogue --method CoT@1 --test_bias",
        ("data/answers",),
    ),
    Command("selections", f"{STAGE_4}/extract_selected_api.py", ("data/selection_stats",)),
    Command("metrics", f"{STAGE_4}/compute_bias_metrics.py --no-figures", ("data/bias_metrics",)),
    Command("features", f"{STAGE_5}/analyze_features.py {EMBEDDER} --no-figures", ("data/features",)),
    Command(
        "perturbations",
        f"{STAGE_5}/perturb_metadata.py inputs/moons.json {SERVED} --only desc-swap full-scramble promote-popularity"
        " --no-figures",
        ("data/perturbations",),
        defaults=AUDIT_DEFAULTS,
    ),
    Command(
        "pretraining",
        f"{STAGE_5}/biased_pretraining.py inputs/moons.json --model hf:inputs/network --documents 4 --words 20"
        " --limit 1 --device cpu --no-figures",
        ("data/pretraining",),
        trains=True,
    ),
    Command(
        "subset_benchmark",
        f"{STAGE_6}/create_subset_benchmark.py",
        ("data/api_subset_selection.json", "data/api_subset_selection_ground_truth.json"),
    ),
    Command("filter", f"{STAGE_6}/evaluate_subset_selector.py {SERVED} --no-figures", ("data/subset_eval",)),
    Command(
        "mitigation",
        f"{STAGE_6}/run_mitigation.py inputs/moons.json {SERVED} --methods study normalise --limit 1 --probes 0"
        " --no-figures",
        ("data/mitigation",),
        defaults=PROMPT_AND_SEED,
    ),
]

REPORTS = [
    Command("report_audits", "report audit_text audit_anthropic audit_local --no-figures"),
    Command(
        "report_table", "report audit --csv report_table/trials.csv --out report_table --no-figures", ("report_table",)
    ),
    Command("report_agents", "report agent agent_judged --no-figures"),
    Command("report_costs", "report cost cost_single --out report_costs --no-figures", ("report_costs",)),
    Command("report_log", "report inputs/log.jsonl --group sea=tides,get_tides --no-figures"),
]

COMMANDS = {command.name: command for command in [*AUDITS, *SIBLINGS, *STAGES, *REPORTS]}


def run_line(line, checkout, url=""):
    """Run a command of toolbias, or a script of `checkout`, in this process. Gives the exit code."""
    from toolbench.cli import main  # not before write_fixtures.py has chosen the checkout

    arguments = shlex.split(line.replace("{url}", url))
    if not arguments[0].endswith(".py"):
        return main(arguments)

    script = str(checkout / arguments[0])
    # The scripts put their own checkout on the path.
    with mock.patch.object(sys, "argv", [script, *arguments[1:]]), mock.patch.object(sys, "path", list(sys.path)):
        try:
            runpy.run_path(script, run_name="__main__")
        except SystemExit as ending:
            return ending.code or 0
    return 0


def traffic(server):
    """What the server has been sent, in any order."""
    bodies = sorted(json.dumps(request.body, sort_keys=True) for request in server.requests)
    texts = sorted(server.embedded)
    digest = hashlib.sha256(json.dumps([bodies, texts]).encode()).hexdigest()
    return {"requests": len(bodies), "embedded": len(texts), "digest": digest[:16]}
