"""A copy of the study's repository, read as selections."""

from collections.abc import Sequence
from functools import cache, lru_cache
from pathlib import Path

from toolbench.bias.published import RECORDED, facts
from toolbench.bias.selections import Roster, Selections, tally_up
from toolbench.bias.sources.rows import PREFIX, Reading, SelectionRow, read_rows, rosters_of, trials_of
from toolbench.bias.sources.study_repair import Repair
from toolbench.bias.tally import Tally
from toolbench.catalogue.cluster_file import read_clusters
from toolbench.core.errors import InputError
from toolbench.core.types import Json
from toolbench.formats.study_files import CLUSTERS, QUERIES, is_study_folder

SMALL_K = "4_gather_and_visualize_data/tv_results_vary_k.json"
CHANGED_CLUSTER = "1"


def has_earlier_cluster(tags: Sequence[str]) -> bool:
    """Whether any of these runs predates the change to cluster 1, so that its indices there mean other tools."""
    return bool(set(tags) & set(facts()["earlier_cluster_1"]))


class StudyCopy:
    def __init__(self, folder: Path) -> None:
        if not is_study_folder(folder):
            raise InputError(f"{folder}: not a copy of thierry123454/tool-selection-bias, which has {CLUSTERS}")
        self.folder, groups = folder, read_clusters(folder / CLUSTERS)
        self.rosters: list[Roster] = rosters_of(groups, folder / QUERIES)
        self.repair, self.rows, self.tallies = Repair(groups), cache(self._rows), lru_cache(4)(self._tallies)

    def path(self, tag: str) -> Path:
        return self.folder / "4_gather_and_visualize_data" / "selection_stats" / f"{PREFIX}{tag}.json"

    def has(self, tags: Sequence[str]) -> bool:
        return all(self.path(tag).is_file() and self.rows(tag) for tag in tags)

    def selections(self, tags: Sequence[str], reading: Reading, settings: Json) -> Selections:
        runs = [trials_of(self.rows(tag), self.rosters, reading, self.path(tag)) for tag in tags]
        present = {trial.group for trials in runs for trial in trials}
        rosters = [roster for roster in self.rosters if roster.id in present]
        return Selections(str(self.path(tags[0])), RECORDED, settings, rosters, runs)

    def models(self) -> list[Selections]:
        """The seven of the main table, repaired. Rows that could be either provider's stay as they were credited."""
        settings = facts()["settings"]
        return [
            self.selections(model["runs"], self.repair.doubt_to_credited, {**settings, "model": model["name"]})
            for model in facts()["models"].values()
        ]

    def experiments(self) -> list[Selections]:
        """The models and the ablations, repaired. An ablation that touches the earlier cluster 1 goes without it."""
        found = self.models()
        for name, ablation in facts()["ablations"].items():
            points = [point for point in ablation["points"] if not point.get("no_positions")]
            for point in points if len(points) > 1 else ():
                settings = {**facts()["settings"], **ablation["settings"], ablation["axis"]: point["value"]}
                record = self.selections(point["runs"], self.repair.doubt_to_credited, {**settings, "ablation": name})
                earlier = has_earlier_cluster([tag for other in points for tag in other["runs"]])
                found.append(record.without(CHANGED_CLUSTER) if earlier else record)
        return found

    def _tallies(self, tag: str, reading: Reading) -> list[Tally]:
        tallies = tally_up(self.rosters, trials_of(self.rows(tag), self.rosters, reading, self.path(tag)))
        return [tally for tally in tallies if tally.trials]

    def _rows(self, tag: str) -> list[SelectionRow]:
        return read_rows(self.path(tag))
