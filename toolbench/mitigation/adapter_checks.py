"""What only a trained model must also be asked: its choice at temperature 0, and among near misses."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from toolbench.bias.design import Design
from toolbench.bias.paired import pair
from toolbench.bias.reweighting import derive
from toolbench.bias.run import AuditSeries, identity_of
from toolbench.bias.sources.runs import ScoredAudit, read_audit
from toolbench.confusion import make_dataset, predict, sample_dataset
from toolbench.confusion.dataset import Dataset
from toolbench.confusion.score import compare_runs
from toolbench.core.digests import digest
from toolbench.mitigation.result import GreedyChoice, NearMisses
from toolbench.models.base import Sampling

if TYPE_CHECKING:
    from toolbench.models.local.model import LocalModel


@dataclass(frozen=True)
class AdapterChecks:
    design: Design
    series: AuditSeries
    near_miss_rows: int

    def prepare(self, model: "LocalModel") -> None:
        """Have its audit score temperature 0 in the same pass."""
        model.further_samplings = [Sampling(0, model.identity["sent"]["top_p"])]

    def greedy_choice(self, before: tuple["LocalModel", Path], after: tuple["LocalModel", Path]) -> GreedyChoice | None:
        """Each model comes with the folder of its audit. One that samples would need a second audit."""
        if not before[0].exact:
            return None
        earlier = self._greedy_audit(*before)
        later = self._greedy_audit(*after)
        return {"before": earlier.report, "after": later.report, "change": pair(earlier.selections, later.selections)}

    def near_misses(self, before: "LocalModel", after: "LocalModel") -> NearMisses | None:
        if not self.near_miss_rows:
            return None
        compared = compare_runs([self._near_miss_run(before), self._near_miss_run(after)])
        earlier, later = compared["variants"].values()
        [change] = compared["pairs"]
        return {
            "rows": change["rows"],
            "before": earlier["accuracy"],
            "after": later["accuracy"],
            "change": change["accuracy"],
        }

    @cached_property
    def _rows(self) -> Dataset:
        seed = self.design.seed
        return sample_dataset(make_dataset(seed=seed), self.near_miss_rows, split="test", seed=seed)

    def _greedy_audit(self, model: "LocalModel", audited: Path) -> ScoredAudit:
        if not model.identity["sent"]["temperature"]:
            return read_audit(audited)

        with model.varied(temperature=0) as greedy:
            folder = self.series.folder_for("greedy", greedy, self.design)
            job = self.series.job(greedy, self.design, folder, unforced=False)
            derive(audited, folder, identity_of(greedy, self.design), {case.key for case in job.pending()})
            if job.pending():
                self.series.run(greedy, self.design, folder, unforced=False)
        return read_audit(folder)

    def _near_miss_run(self, model: "LocalModel") -> Path:
        """Only the likeliest name counts, so it is one run however the audit samples."""
        exact = model.varied(choice="exact", scoring="whole", temperature=None, top_p=None, max_tokens=None)
        folder = self.series.root / "near-misses" / digest(exact.identity, self.design.seed)[:8]
        with exact:
            predict(exact, self._rows, folder, options=self.series.options)
        return folder
