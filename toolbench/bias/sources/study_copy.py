"""A copy of the study's repository, read as selections."""

from collections.abc import Sequence
from functools import cache, lru_cache
from pathlib import Path

from toolbench.bias.published import RECORDED
from toolbench.bias.selections import Selections, tally_up
from toolbench.bias.sources.rows import Reading, RecordedPick, rosters_of, trials_of
from toolbench.bias.sources.study_repair import RowRepair
from toolbench.bias.study_facts import Ablation, facts
from toolbench.bias.tally import Tally
from toolbench.catalogue.cluster_file import read_clusters
from toolbench.core.errors import InputError
from toolbench.core.types import Json, Trial
from toolbench.formats.study_files import CLUSTERS, QUERIES, SelectionRow, is_study_folder, read_rows, rows_file

CHANGED_CLUSTER = "1"

_TALLIED_RUNS_KEPT = 4  # enough for the repeats of one condition, and the run that they are compared with


def has_earlier_cluster(tags: Sequence[str]) -> bool:
    """Whether any of these runs predates the change to cluster 1, so that its indices there mean other tools."""
    return any(tag in facts()["earlier_cluster_1"] for tag in tags)


class StudyCopy:
    """A tag is the study's name for one run, such as claude-2."""

    def __init__(self, folder: Path) -> None:
        if not is_study_folder(folder):
            raise InputError(f"{folder}: not a copy of thierry123454/tool-selection-bias, which has {CLUSTERS}")

        groups = read_clusters(folder / CLUSTERS)
        self.folder = folder
        self.rosters = rosters_of(groups, folder / QUERIES)
        self.repair = RowRepair(groups)
        self.rows = cache(self._read_rows)
        self.tallies = lru_cache(_TALLIED_RUNS_KEPT)(self._tally_run)

    def has(self, tag: str) -> bool:
        return rows_file(self.folder, tag).is_file() and bool(self.rows(tag))

    def picks(self, tag: str) -> list[RecordedPick]:
        """What a run's rows say, unrepaired."""
        picks = []
        for row in self.rows(tag):
            size = len(self.rosters[row.cluster - 1].tools)
            picks.append(RecordedPick.of(row, rotation=(row.query_id - 1) % size))
        return picks

    def models(self) -> list[Selections]:
        """The seven of the main table, repaired. Rows that could be either provider's stay as they were credited."""
        records = []
        for model in facts()["models"].values():
            settings = {**facts()["settings"], "model": model["name"]}
            records.append(self._repaired(model["runs"], settings))
        return records

    def experiments(self) -> list[Selections]:
        """The models and the ablations, repaired."""
        records = self.models()
        for name, ablation in facts()["ablations"].items():
            records += self._ablation(name, ablation)
        return records

    def _ablation(self, name: str, ablation: Ablation) -> list[Selections]:
        """A record for each point. If any of them has the earlier cluster 1, they all go without that cluster."""
        points = [point for point in ablation["points"] if not point.get("no_positions")]
        if len(points) < 2:
            return []

        records = []
        for point in points:
            varied = {ablation["axis"]: point["value"]}
            settings = {**facts()["settings"], **ablation["settings"], **varied, "ablation": name}
            records.append(self._repaired(point["runs"], settings))

        if any(has_earlier_cluster(point["runs"]) for point in points):
            return [record.without(CHANGED_CLUSTER) for record in records]
        return records

    def _repaired(self, tags: Sequence[str], settings: Json) -> Selections:
        runs = [self._trials(tag, self.repair.doubt_to_credited) for tag in tags]
        asked = {trial.group for trials in runs for trial in trials}
        rosters = [roster for roster in self.rosters if roster.id in asked]

        source = rows_file(self.folder, tags[0])
        return Selections(str(source), RECORDED, settings, rosters, runs)

    def _tally_run(self, tag: str, reading: Reading) -> list[Tally]:
        tallies = tally_up(self.rosters, self._trials(tag, reading))
        return [tally for tally in tallies if tally.trials]

    def _trials(self, tag: str, reading: Reading) -> list[Trial]:
        return trials_of(self.rows(tag), self.rosters, reading, rows_file(self.folder, tag))

    def _read_rows(self, tag: str) -> list[SelectionRow]:
        return read_rows(rows_file(self.folder, tag))
