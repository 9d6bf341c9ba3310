"""What a mitigation makes of each case of a run."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self

from toolbench.balance import normaliser
from toolbench.bias.clusters import Cluster
from toolbench.bias.manifest import StoredOffers
from toolbench.bias.merged import MergedClusters
from toolbench.core.types import Case, Trial


@dataclass(frozen=True)
class Offers:
    method: str
    kept: dict[str, list[str]]  # tool ids by case key. Any other case keeps all its tools
    normalise: bool = False  # whether descriptions are rewritten in neutral words
    merged: MergedClusters | None = None

    def __call__(self, case: Case) -> Case:
        listed = {tool.id: tool for tool in case.tools}
        kept_ids = self.kept.get(case.key, listed)
        tools = self.merged.offered(case) if self.merged else [listed[tool_id] for tool_id in kept_ids]

        if self.normalise:
            tools = [replace(tool, description=normaliser.normalise(tool.description)) for tool in tools]
        return replace(case, tools=tuple(tools), listed=tuple(listed))

    def as_scored(self, trials: Iterable[Trial], seed: int) -> Iterable[Trial]:
        """A run stores what the model picked. Under a merge, the provider is chosen after that."""
        return self.merged.routed(trials, seed) if self.merged else trials

    def to_json(self) -> StoredOffers:
        record: StoredOffers = {"method": self.method, "kept": self.kept, "normalise": self.normalise}
        if self.merged:
            record["merged"] = self.merged.to_json()
        return record

    @classmethod
    def from_json(cls, record: StoredOffers, clusters: Sequence[Cluster]) -> Self:
        merged = MergedClusters.from_json(record["merged"], clusters) if "merged" in record else None
        return cls(record["method"], record["kept"], record["normalise"], merged)
