"""The steps of the whole study, as the command lines that run_study.py runs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from toolbench.bias import Design, load_benchmark
from toolbench.bias.run import default_folder
from toolbench.cli.flags.given import as_arguments
from toolbench.cli.flags.model import ModelFlags
from toolbench.cli.shell import say
from toolbench.cli.stage import BENCHMARK, CLUSTERS, EXAMPLE
from toolbench.models.base import BatchModel, Model

SMALL_MODEL = "hf:HuggingFaceTB/SmolLM2-135M-Instruct"


@dataclass(frozen=True, kw_only=True)
class StudySize:
    """Each text is the flags of a step."""

    queries: int  # for each cluster
    sweeps_sampling: bool  # whether temperature and top-p are swept too
    sweeps: Sequence[str]
    perturbations: str = ""
    pretraining: str
    mitigation: str = ""


SIZES = {
    "tiny": StudySize(
        queries=2,
        sweeps_sampling=False,
        sweeps=["--k 2 3"],
        perturbations="--only desc-swap",
        pretraining="--documents 4 --words 20",
        mitigation="--methods rotate --probes 0",
    ),
    "cpu": StudySize(
        queries=10,
        sweeps_sampling=True,
        sweeps=["--system-prompts similar adjusted", "--k 2 3", "--orderings cycle balanced"],
        pretraining="--documents 120",
    ),
    "full": StudySize(
        queries=100,
        sweeps_sampling=True,
        sweeps=["--system-prompts similar adjusted", "--k 2 3", "--orderings cycle random"],
        pretraining="--preset gpu",
        mitigation="--methods filter rotate study",
    ),
}


@dataclass(frozen=True)
class StudyStep:
    script: str  # or a command of toolbias
    arguments: Sequence[object] = ()
    spends_in: Path | None = None  # the folder of its runs, if it asks the model


@dataclass(frozen=True)
class StudyPlan:
    """Steps are given one at a time, since each may depend on what the last has written."""

    size: StudySize
    out: Path
    catalogue: Sequence[Path]
    flags: ModelFlags
    model: Model
    training: Sequence[str] | None  # the flags of the pre-training experiment, unless it is left out
    seed: int

    def building(self) -> Iterator[StudyStep]:
        """Stages 1 to 3. Clusters that are there already may have been refined by hand, so they stay."""
        writer_flags = replace(self.flags.without_choosing(), temperature=None, top_p=None)
        writer = as_arguments(writer_flags)
        replies = self.out / "replies"

        if not CLUSTERS.output(None).exists():
            yield StudyStep(
                "1_endpoint_metadata_and_embed/extract_api_metadata.py", self.catalogue or [EXAMPLE / "tools"]
            )
            yield StudyStep("1_endpoint_metadata_and_embed/create_embeddings.py")

            clustering = "2_generate_clusters_and_refine/generate_duplicate_clusters.py"
            has_judge = self.catalogue and self.flags.model != SMALL_MODEL
            yield StudyStep(clustering, writer, replies) if has_judge else StudyStep(clustering)

        queries = ["--count", self.size.queries, *self._seeded]
        if self.catalogue:
            script = "3_generate_queries_for_clusters/generate_queries_for_cluster.py"
            yield StudyStep(script, [*queries, *writer], replies)
        else:
            example = ["--templates", EXAMPLE / "templates.json", "--values", EXAMPLE / "values.json"]
            yield StudyStep("3_generate_queries_for_clusters/template_generation_for_cluster.py", [*queries, *example])
        yield StudyStep("3_generate_queries_for_clusters/create_toolbench_format_dataset.py", self._seeded)

    def measuring(self) -> Iterator[StudyStep]:
        """Stages 4 to 6."""
        benchmark = BENCHMARK.input(None)
        design = Design(load_benchmark(benchmark), ordering="cycle", seed=self.seed)
        baseline = self.out / "audits" / default_folder(self.model, design).name

        yield from self._auditing(benchmark, baseline)
        yield from self._investigating(baseline)
        yield from self._mitigating(baseline)

    @property
    def _seeded(self) -> list[object]:
        return ["--seed", self.seed]

    @property
    def _audited(self) -> list[object]:
        return [*as_arguments(self.flags), *self._seeded]

    def _auditing(self, benchmark: Path, baseline: Path) -> Iterator[StudyStep]:
        audits = baseline.parent
        yield StudyStep("audit", [benchmark, "--ordering", "cycle", "--out", baseline, *self._audited], baseline)

        for sweep, flags in self._sweeps():
            settings = ["--out", audits, "--no-figures", *as_arguments(flags), *self._seeded]
            if "--orderings" not in sweep:
                settings += ["--ordering", "cycle"]
            yield StudyStep("sweep", [benchmark, *sweep.split(), *settings], audits)

        yield StudyStep("4_gather_and_visualize_data/extract_selected_api.py", [baseline, audits])
        yield StudyStep("4_gather_and_visualize_data/compute_bias_metrics.py")

    def _sweeps(self) -> Iterator[tuple[str, ModelFlags]]:
        """Each with the model's flags, less the one that it varies."""
        if self.size.sweeps_sampling:
            yield from self._sampling_sweeps()
        for sweep in self.size.sweeps:
            yield sweep, self.flags

    def _sampling_sweeps(self) -> Iterator[tuple[str, ModelFlags]]:
        is_local = isinstance(self.model, BatchModel)
        if not is_local and self.flags.temperature is None:
            say(
                "Note: temperature and top-p are not swept, as many hosted models refuse them. --temperature adds them."
            )
            return

        temperatures = "0 1 2" if is_local else "0 1"
        yield f"--temperatures {temperatures}", replace(self.flags, temperature=None)
        yield "--top-ps 0.7 0.9", replace(self.flags, top_p=None)

    def _investigating(self, baseline: Path) -> Iterator[StudyStep]:
        yield StudyStep("5_bias_investigation/analyze_features.py", [baseline])

        arguments = [*self.size.perturbations.split(), "--baseline", baseline, *self._audited]
        yield StudyStep("5_bias_investigation/perturb_metadata.py", arguments, self.out / "perturbations")

        if self.training is None:
            return
        if self.flags.workers:  # training may need their memory
            from toolbench.models.local.workers import release

            release()
        yield StudyStep("5_bias_investigation/biased_pretraining.py", [*self.training, *self._seeded])

    def _mitigating(self, baseline: Path) -> Iterator[StudyStep]:
        yield StudyStep("6_bias_mitigation/create_subset_benchmark.py", self._seeded)
        yield StudyStep("6_bias_mitigation/evaluate_subset_selector.py")

        arguments = [*self.size.mitigation.split(), "--baseline", baseline, *self._audited]
        yield StudyStep("6_bias_mitigation/run_mitigation.py", arguments, self.out / "mitigation")
