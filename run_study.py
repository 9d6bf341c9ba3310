"""Runs stages 1 to 6 in order, and gathers their figures. Repeat the command to resume it.

Reads:  a catalogue, or the example one

Writes: runs/study-SIZE/: every stage's files and report, and figures/
"""

import os
import re
import runpy
import shlex
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

from toolbench import cli
from toolbench.bias import Design, load_benchmark
from toolbench.bias.run import default_folder
from toolbench.cli.flags.given import as_arguments
from toolbench.cli.flags.model import ModelFlags
from toolbench.cli.flags.run import RunFlags
from toolbench.cli.flags.values import Count, Paths
from toolbench.cli.launch import launchable
from toolbench.cli.shell import DONE, call, say
from toolbench.cli.stage import BENCHMARK, CLUSTERS, run_stage, stage_app
from toolbench.core.errors import IncompleteError, InputError
from toolbench.core.store import Run, open_run
from toolbench.core.text import count
from toolbench.models.base import BatchModel, Model
from toolbench.runner.runner import Runner

ROOT = Path(__file__).resolve().parent
SMALL_MODEL = "hf:HuggingFaceTB/SmolLM2-135M-Instruct"
_MAY_HOLD_A_KEY = re.compile(r"^(--base-url=(?=.*[@?])|--extra-body=).*", re.DOTALL)


@dataclass(frozen=True)
class Size:
    queries: int
    sweeps_sampling: bool
    sweeps: Sequence[str]
    perturbations: str
    pretraining: str
    mitigation: str


_SWEEPS = ("--system-prompts similar adjusted", "--k 2 3")
SIZES = {
    "tiny": Size(2, False, ["--k 2 3"], "--only desc-swap", "--documents 4 --words 20", "--methods rotate --probes 0"),
    "cpu": Size(10, True, [*_SWEEPS, "--orderings cycle balanced"], "", "--documents 120", ""),
    "full": Size(
        100, True, [*_SWEEPS, "--orderings cycle random"], "", "--preset gpu", "--methods filter rotate study"
    ),
}


@dataclass(frozen=True)
class Step:
    script: str  # or a command of toolbias
    arguments: Sequence[object] = ()
    spends_in: Path | None = None  # the folder of its runs, if it asks the model


@dataclass(frozen=True)
class Study:
    size: Size
    out: Path
    catalogue: Sequence[Path]
    flags: ModelFlags
    model: Model
    training: Sequence[str] | None
    seed: int

    def building(self) -> Iterator[Step]:
        """Stages 1 to 3. Clusters that are there already may have been refined by hand, so they stay."""
        writer = as_arguments(replace(self.flags.without_choosing(), temperature=None, top_p=None))
        queries, replies = ["--count", self.size.queries, "--seed", self.seed], self.out / "replies"
        if not CLUSTERS.output(None).exists():
            yield Step("1_endpoint_metadata_and_embed/extract_api_metadata.py", self.catalogue)
            yield Step("1_endpoint_metadata_and_embed/create_embeddings.py")
            judge = (writer, replies) if self.catalogue and self.flags.model != SMALL_MODEL else ((), None)
            yield Step("2_generate_clusters_and_refine/generate_duplicate_clusters.py", *judge)
        if self.catalogue:
            yield Step("3_generate_queries_for_clusters/generate_queries_for_cluster.py", [*queries, *writer], replies)
        else:
            yield Step("3_generate_queries_for_clusters/template_generation_for_cluster.py", queries)
        yield Step("3_generate_queries_for_clusters/create_toolbench_format_dataset.py", ["--seed", self.seed])

    def measuring(self) -> Iterator[Step]:
        """Stages 4 to 6."""
        benchmark, audits, seeded = BENCHMARK.input(None), self.out / "audits", ["--seed", self.seed]
        baseline = audits / default_folder(self.model, Design(load_benchmark(benchmark), seed=self.seed)).name
        audited = [*as_arguments(self.flags), *seeded]
        yield Step("audit", [benchmark, "--out", baseline, *audited], baseline)
        for sweep, flags in self._sweeps():
            common = ["--out", audits, "--no-figures", *as_arguments(flags), *seeded]
            yield Step("sweep", [benchmark, *sweep.split(), *common], audits)
        yield Step("4_gather_and_visualize_data/extract_selected_api.py", [baseline, audits])
        yield Step("4_gather_and_visualize_data/compute_bias_metrics.py")

        against = ["--baseline", baseline, *audited]
        yield Step("5_bias_investigation/analyze_features.py", [baseline])
        perturbing = [*self.size.perturbations.split(), *against]
        yield Step("5_bias_investigation/perturb_metadata.py", perturbing, self.out / "perturbations")
        if self.training is not None:
            if self.flags.workers:  # training may need their memory
                from toolbench.models.local.workers import release

                release()
            yield Step("5_bias_investigation/biased_pretraining.py", [*self.training, *seeded])

        yield Step("6_bias_mitigation/create_subset_benchmark.py", seeded)
        yield Step("6_bias_mitigation/evaluate_subset_selector.py")
        mitigating = [*self.size.mitigation.split(), *against]
        yield Step("6_bias_mitigation/run_mitigation.py", mitigating, self.out / "mitigation")

    def _sweeps(self) -> Iterator[tuple[str, ModelFlags]]:
        is_local = isinstance(self.model, BatchModel)
        if self.size.sweeps_sampling and (is_local or self.flags.temperature is not None):
            yield "--temperatures 0 1" + " 2" * is_local, replace(self.flags, temperature=None)
            yield "--top-ps 0.7 0.9", replace(self.flags, top_p=None)
        elif self.size.sweeps_sampling:
            say(
                "Note: temperature and top-p are not swept, as many hosted models refuse them. --temperature adds them."
            )
        yield from ((sweep, self.flags) for sweep in self.size.sweeps)

    def run(self, run_flags: RunFlags) -> int:
        """A trial that fails for good holds up no later step. Whatever stops a run stops the study."""
        os.environ["TOOLBIAS_DATA"], worst = str(self.out), DONE
        for step in self.building():
            self._run(step, run_flags)
        for step in self.measuring():
            if step.spends_in or not run_flags.dry_run:
                worst = max(worst, self._run(step, run_flags))
            if worst and step.script == "audit" and step.spends_in and Run(step.spends_in).sessions[-1]["stopped"]:
                raise IncompleteError("the first audit stopped")
        return worst

    def _run(self, step: Step, run_flags: RunFlags) -> int:
        """In this process, which spares each step the time that torch takes to import."""
        arguments, is_stage = list(map(str, step.arguments)), step.script.endswith(".py")
        if step.spends_in:
            cap = run_flags.options().left_after(self.out, self.model, but=step.spends_in).max_cost
            arguments += as_arguments(replace(run_flags, max_cost=cap))
        shown = (_MAY_HOLD_A_KEY.sub(r"\1...", argument) for argument in arguments)
        print()
        say(f"$ {shlex.join(['python' if is_stage else 'toolbias', step.script, *shown])}")
        if not is_stage:
            return call(cli.app, [step.script, *arguments])
        return call(stage_app(runpy.run_path(str(ROOT / step.script))["main"], None), arguments)


def gather_figures(out: Path) -> None:
    folders = sorted(out.glob("*/figures"), key=lambda folder: folder.stat().st_mtime)
    shutil.rmtree(out / "figures", ignore_errors=True)
    (out / "figures").mkdir()
    for figure in (figure for folder in folders for figure in folder.iterdir()):
        shutil.copy(figure, out / "figures" / f"{figure.parents[1].name}-{figure.name.removeprefix('plot-')}")
    print()
    for folder in folders:
        say(f"Report: {folder.with_name('report.html')}")
    say(f"{count(len(list(out.glob('figures/*.png'))), 'figure')}, as PNG and PDF: {out / 'figures'}")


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
    trained = as_arguments(ModelFlags(model=train_model, device=flags.device, dtype=flags.dtype))
    if pretraining and not str(flags.model).startswith("hf:"):  # they are then for the trained model alone
        flags = replace(flags, device=None, dtype=None)
    training = [*chosen.pretraining.split(), *trained] if pretraining else None
    study = Study(chosen, out, catalogue, flags, flags.load(seed), training, seed)
    built = {"catalogue": [str(path.resolve()) for path in catalogue], "queries": chosen.queries, "seed": seed}
    identity = {"kind": "study", "size": size, "model": study.model.identity, **built}
    if has_begun := (out / CLUSTERS.name).exists():
        Run(out / "settings").check(identity)
    if run_flags.dry_run:
        with TemporaryDirectory() as scratch:
            return replace(study, out=out if has_begun else Path(scratch)).run(run_flags)
    Runner(study.model, run_flags.options()).check()
    with open_run(out / "settings", identity):
        code = study.run(run_flags)
    gather_figures(out)
    if code:
        raise IncompleteError("some trials failed, as the steps above say")
    return DONE


if __name__ == "__main__":
    raise SystemExit(run_stage(main, __doc__))
