"""Training and testing several variants alike, and scoring them side by side.

A run's identity holds its adapter's digest, so a variant's job cannot be planned until the variant is trained.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from toolbench.confusion.dataset import Dataset
from toolbench.confusion.grading import Graders
from toolbench.confusion.identity import identity_of
from toolbench.confusion.result import TrainingCurves, VariantsResult
from toolbench.confusion.run import ConfusionJob
from toolbench.confusion.score import compare_runs
from toolbench.confusion.variants import MAKEUP, Variant
from toolbench.confusion.view import describe_confusion
from toolbench.confusion.workshop import Workshop
from toolbench.report.document import Document
from toolbench.runner.benchmark import Scorer, run_jobs
from toolbench.runner.cached_model import CachedModel
from toolbench.runner.job import Progress
from toolbench.runner.options import RunOptions
from toolbench.training.record import losses, validation_losses


@dataclass(frozen=True, kw_only=True)
class VariantSeries(Scorer[VariantsResult]):
    workshop: Workshop
    variants: Sequence[Variant]
    test: Dataset  # the rows that each variant is asked
    graders: Graders
    exact: bool = False
    run_suffix: str = ""  # keeps apart the runs of one variant that were decoded differently

    @property
    def folder(self) -> Path:
        return self.workshop.folder

    @property
    def trained(self) -> list[Variant]:
        return [variant for variant in self.variants if MAKEUP[variant].is_trained]

    def run_folder(self, variant: Variant) -> Path:
        return self.folder / f"{variant}{self.run_suffix}"

    def check(self, options: RunOptions) -> None:
        """Refuse what would fail only after some training."""
        self.workshop.check(self.variants)
        if self.graders.judge:
            CachedModel.beside(self.graders.judge, self.folder, options).check()

    def run(self, options: RunOptions) -> int:
        """Train and test each variant in turn. Gives how many trials failed; raises IncompleteError if a run stops."""
        failed = 0
        for variant in self.variants:
            progress = self._run_variant(variant, options)
            progress.raise_if_stopped()
            failed += progress.failed
        return failed

    def score(self, runs: Sequence[Path]) -> VariantsResult:
        preset = self.workshop.preset
        note = f"The small model is {preset.small}, and the big one {preset.big}. No test template was trained on."

        result = compare_runs(runs)
        result["training"] = {variant: self._curves(variant) for variant in self.trained}
        result["notes"] = [note]
        return result

    def view(self, result: VariantsResult) -> Document:
        return describe_confusion(result)

    def _run_variant(self, variant: Variant, options: RunOptions) -> Progress:
        model = self.workshop.model(variant, self.exact)
        identity = identity_of(model, self.workshop.dataset)
        folder = self.run_folder(variant)
        job = ConfusionJob(model, folder, identity, self.test, self.graders, variant=folder.name)

        # Only the judge costs money, so what the other runs have spent is counted at its price.
        if self.graders.judge:
            options = options.left_after(self.folder, self.graders.judge, but=folder)
        return run_jobs([job], folder, options).progress

    def _curves(self, variant: Variant) -> TrainingCurves:
        folder = self.workshop.training_folder(variant)
        return {"losses": losses(folder), "validation": validation_losses(folder)}
