"""Any record's picks as the study's selection rows, for the study's own scripts to read."""

from collections import Counter
from collections.abc import Sequence

from toolbench.bias.selections import Selections
from toolbench.bias.sources.rows import query_id_ranges
from toolbench.catalogue.groups import Group
from toolbench.core.types import Trial
from toolbench.formats.study_files import SelectionRow


def to_rows(selections: Selections, groups: Sequence[Group]) -> list[SelectionRow] | None:
    """None if a row cannot hold a trial: its pick is a set of probabilities, or its id is no number."""
    trials = [trial for trial in selections.trials if trial.group]
    cluster_numbers = _cluster_numbers(selections, groups)
    rotations = _rotations(trials)
    id_ranges = query_id_ranges(selections.rosters, rotations)
    ids_by_cluster = dict(zip(selections.roster, id_ranges, strict=False))

    rows = []
    for trial in trials:
        query_id = _query_id(trial, ids_by_cluster[trial.group].start, rotations[trial.group])
        has_probabilities = any(reply.probabilities for reply in trial.replies)
        if query_id is None or has_probabilities:
            return None

        roster = selections.roster[trial.group]
        if trial.picked in roster.tools:
            endpoint = roster.tools.index(trial.picked) + 1
            position = roster.rivals(trial).index(trial.picked) + 1
            rows.append(SelectionRow(query_id, cluster_numbers[trial.group], endpoint, position))
    return sorted(rows)


def _cluster_numbers(selections: Selections, groups: Sequence[Group]) -> dict[str, int]:
    """A cluster's place in the cluster file, or else in the record."""
    in_record = {roster.id: number for number, roster in enumerate(selections.rosters, 1)}
    in_cluster_file = {group.task: number for number, group in enumerate(groups, 1)}
    return in_record | in_cluster_file


def _rotations(trials: Sequence[Trial]) -> dict[str, int]:
    """In how many orders each cluster's queries were asked."""
    rotations = Counter[str]()
    for trial in trials:
        rotations[trial.group] = max(rotations[trial.group], trial.rotation + 1)
    return rotations


def _query_id(trial: Trial, first_id: int, rotations: int) -> int | None:
    """An audit's key is cluster/query/rotation. An answer file's is the id itself."""
    if trial.key.startswith(f"{trial.group}/"):
        query = int(trial.key.split("/")[-2])
        return first_id + query * rotations + trial.rotation
    return int(trial.key) if trial.key.isdecimal() else None
