"""Runs stages 1 to 6 in order, and gathers their figures. Repeat the command to resume it.

Reads:  a catalogue, or the example one

Writes: runs/study-SIZE/: every stage's files and report, and figures/
"""

import os
import runpy
import shlex
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from toolbench import cli
from toolbench.bias import Design, load_benchmark
from toolbench.bias.audit import default_folder
from toolbench.cli.flags import Count, ModelFlags, Paths, RunFlags, as_arguments
from toolbench.cli.launch import launchable
from toolbench.cli.shell import DONE, say
from toolbench.cli.stage import BENCHMARK, run_stage
from toolbench.core.errors import InputError
from toolbench.core.store import Run, open_run
from toolbench.core.text import count
from toolbench.inference.runner import Runner
from toolbench.models.base import BatchModel

ROOT = Path(__file__).resolve().parent
SMALL_MODEL = "hf:HuggingFaceTB/SmolLM2-135M-Instruct"


@dataclass(frozen=True)
class Size:
    queries: int
    sweeps: Sequence[str]
    perturbations: str
    pretraining: str
    mitigation: str


_SAMPLING = ("--temperatures", "--top-ps")
_SWEEPS = ("--temperatures 0 1 2", "--top-ps 0.7 0.9", "--system-prompts similar adjusted", "--k 2 3")
SIZES = {
    "tiny": Size(2, ["--k 2 3"], "--only desc-swap", "--documents 4 --words 20", "--methods rotate --probes 0"),
    "cpu": Size(10, [*_SWEEPS, "--orderings cycle balanced"], "", "--documents 120", ""),
    "full": Size(100, [*_SWEEPS, "--orderings cycle random"], "", "--preset gpu", "--methods filter rotate study"),
}


@dataclass(frozen=True)
class Step:
    script: str  # or a command of toolbias
    arguments: Sequence[object] = ()
    spends_in: str | None = None  # the folder of its runs, if it asks the model


def steps(size: Size, out: Path, catalogue: Paths, flags: ModelFlags, training: list[str], seed: int) -> Iterator[Step]:
    """Later steps are planned from what earlier ones wrote."""
    seeded, queries = ["--seed", seed], ["--count", size.queries, "--seed", seed]
    yield Step("1_endpoint_metadata_and_embed/extract_api_metadata.py", catalogue)
    yield Step("1_endpoint_metadata_and_embed/create_embeddings.py")
    if catalogue:
        writer = as_arguments(replace(flags, protocol=None, choice=None))
        judge = (writer, "replies") if flags.model != SMALL_MODEL else ()
        yield Step("2_generate_clusters_and_refine/generate_duplicate_clusters.py", *judge)
        yield Step("3_generate_queries_for_clusters/generate_queries_for_cluster.py", [*queries, *writer], "replies")
    else:
        yield Step("2_generate_clusters_and_refine/generate_duplicate_clusters.py")
        yield Step("3_generate_queries_for_clusters/template_generation_for_cluster.py", queries)
    yield Step("3_generate_queries_for_clusters/create_toolbench_format_dataset.py", seeded)

    benchmark, model, audited = BENCHMARK.input(None), flags.load(seed), [*as_arguments(flags), *seeded]
    baseline = out / "audits" / default_folder(model, Design(load_benchmark(benchmark), seed=seed)).name
    yield Step("audit", [benchmark, "--out", baseline, *audited], f"audits/{baseline.name}")
    for name, *values in map(str.split, size.sweeps):
        if name in _SAMPLING and not isinstance(model, BatchModel) and flags.temperature is None:
            say(f"Left out: the sweep of {name}. Many hosted models refuse it; give --temperature if yours does not.")
            continue
        others = replace(flags, temperature=None if name == "--temperatures" else flags.temperature)
        others = replace(others, top_p=None if name == "--top-ps" else flags.top_p)
        common = ["--out", out / "audits", "--no-figures", *as_arguments(others), *seeded]
        yield Step("sweep", [benchmark, name, *values, *common], "audits")
    yield Step("4_gather_and_visualize_data/extract_selected_api.py", [baseline, out / "audits"])
    yield Step("4_gather_and_visualize_data/compute_bias_metrics.py")

    against = ["--baseline", baseline, *audited]
    yield Step("5_bias_investigation/analyze_features.py", [baseline])
    yield Step("5_bias_investigation/perturb_metadata.py", [*size.perturbations.split(), *against], "perturbations")
    if training:
        yield Step("5_bias_investigation/biased_pretraining.py", [*training, *seeded])

    yield Step("6_bias_mitigation/create_subset_benchmark.py", seeded)
    yield Step("6_bias_mitigation/evaluate_subset_selector.py")
    yield Step("6_bias_mitigation/run_mitigation.py", [*size.mitigation.split(), *against], "mitigation")


def run(script: str, arguments: list[str]) -> int:
    """In this process, which spares each step the time that torch takes to import."""
    is_stage = script.endswith(".py")
    print()
    say(f"$ {shlex.join(['python' if is_stage else 'toolbias', script, *arguments])}")
    if not is_stage:
        return cli.main([script, *arguments])
    loaded = runpy.run_path(str(ROOT / script))
    return run_stage(loaded["main"], loaded["__doc__"], arguments)


def gather_figures(out: Path, pages: Sequence[Path]) -> int:
    shutil.rmtree(out / "figures", ignore_errors=True)
    (out / "figures").mkdir()
    for figure in (figure for page in pages for figure in page.parent.glob("figures/*")):
        shutil.copy(figure, out / "figures" / f"{figure.parents[1].name}-{figure.name.removeprefix('plot-')}")
    return len(list(out.glob("figures/*.png")))


@launchable
def main(
    *,
    size: Literal["tiny", "cpu", "full"] = "cpu",
    catalogue: Paths = (),
    queries: Count | None = None,
    train_model: str | None = None,
    pretraining: bool = True,
    out: Path | None = None,
    seed: int = 0,
    model_flags: ModelFlags = ModelFlags(),
    run_flags: RunFlags = RunFlags(),
) -> int:
    """
    Parameters
    ----------
    size
        cpu: 10 queries a cluster, and SmolLM2-135M unless --model is given. full: 100 queries, and the study's
        pre-training, which needs a GPU. tiny: a check that every stage runs.
    catalogue
        A ToolBench tool tree, or any tool files. --model then judges the clusters and writes the queries.
    queries
        Queries for each cluster, in place of the size's.
    train_model
        The hf: model to pre-train, in place of the size's.
    pretraining
        --no-pretraining leaves that experiment out.
    out
        The workspace of all stages. runs/study-SIZE if not given.
    seed
        Given to every stage.
    """
    if train_model and not pretraining:
        raise InputError("--train-model has no effect with --no-pretraining")
    if catalogue and run_flags.dry_run:
        raise InputError("--dry-run needs the queries, which --catalogue has a model write; try it on each stage")
    chosen = replace(SIZES[size], queries=queries or SIZES[size].queries)
    flags, out = replace(model_flags, model=model_flags.model or SMALL_MODEL), out or Path("runs", f"study-{size}")
    model, options = flags.load(seed), run_flags.options()
    if not run_flags.dry_run:
        Runner(model, options).check()
    training = [*chosen.pretraining.split(), *(["--model", train_model] if train_model else [])] if pretraining else []
    identity = {"kind": "study", "size": size, "queries": chosen.queries, "model": model.identity, "seed": seed}
    if (out / "audits").exists():
        Run(out / "settings").check(identity)
    os.environ["TOOLBIAS_DATA"] = str(out)
    with open_run(out / "settings", identity):
        for step in steps(chosen, out, catalogue, flags, training, seed):
            arguments = list(map(str, step.arguments))
            if step.spends_in:
                cap = options.left_after(out, model, but=out / step.spends_in).max_cost
                arguments += as_arguments(replace(run_flags, max_cost=cap))
            elif run_flags.dry_run and step.script[0] not in "123":
                continue
            if code := run(step.script, arguments):
                return code
    if not run_flags.dry_run:
        pages = sorted(out.glob("*/report.html"), key=lambda page: page.stat().st_mtime)
        pages = [page for page in pages if (page.parent / "figures").is_dir()]
        print()
        say(f"The study is done. {count(gather_figures(out, pages), 'figure')}, as PNG and PDF: {out / 'figures'}")
        for page in pages:
            say(f"Report: {page}")
    return DONE


if __name__ == "__main__":
    raise SystemExit(run_stage(main, __doc__))
