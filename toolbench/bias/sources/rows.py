"""Trials from the study's selection rows, which record the picks made on a cyclic export of its clusters."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, Self

from toolbench.bias.orderings import orders
from toolbench.bias.queries.stage_file import ClusterQueries
from toolbench.bias.selections import Roster, Selections
from toolbench.catalogue.groups import Group
from toolbench.core.errors import InputError
from toolbench.core.files import read_json
from toolbench.core.types import Trial
from toolbench.formats.study_files import ROWS_PREFIX, SelectionRow, read_rows


class RecordedPick(NamedTuple):
    """What a row says, with the rotation that its query id implies. Every number counts from 0."""

    cluster: int
    rotation: int
    endpoint: int
    position: int

    @classmethod
    def of(cls, row: SelectionRow, rotation: int) -> Self:
        return cls(row.cluster - 1, rotation, row.endpoint - 1, row.position - 1)


Reading = Callable[[RecordedPick], RecordedPick]
"""From the pick that a row records to the pick that counts."""


def as_recorded(pick: RecordedPick) -> RecordedPick:
    return pick


def rosters_of(groups: Sequence[Group], query_file: Path) -> list[Roster]:
    written = ClusterQueries(groups, read_json(query_file), query_file)

    rosters = []
    for index, group in enumerate(groups):
        tools = tuple(member.id for member in group.members)
        queries = tuple(written.of(index))
        names = {member.id: {"name": member.tool.name} for member in group.members}
        rosters.append(Roster(group.task, tools, queries, parts=names))
    return rosters


def read_selection_rows(path: Path, rosters: Sequence[Roster]) -> Selections:
    """As they were recorded, so that the scores are the study's."""
    rows = read_rows(path)
    if not rows:
        raise InputError(f"{path}: holds no rows")

    trials = trials_of(rows, rosters, as_recorded, path)
    roster_by_id = {roster.id: roster for roster in rosters}
    clusters = dict.fromkeys(trial.group for trial in trials)

    warnings = []
    misplaced = sum(_is_misplaced(trial, roster_by_id[trial.group]) for trial in trials)
    if misplaced:
        warnings.append(
            f"{misplaced:,} of {len(rows):,} rows give a position that their endpoint did not have in a cyclic export. "
            "They are scored as recorded; toolbias reproduce repairs the study's."
        )

    return Selections(
        source=str(path),
        origin="Selection rows",
        settings={"model": path.stem.removeprefix(ROWS_PREFIX)},
        rosters=[roster_by_id[cluster] for cluster in clusters],
        runs=[trials],
        warnings=warnings,
    )


def trials_of(rows: Sequence[SelectionRow], rosters: Sequence[Roster], reading: Reading, source: Path) -> list[Trial]:
    """Every trial of a cyclic export, for each cluster that has any row."""
    row_by_id = {row.query_id: row for row in rows}
    if len(row_by_id) < len(rows):
        raise InputError(f"{source}: a query id has several rows")

    id_ranges = query_id_ranges(rosters, rotations={})
    for row in rows:
        if not _fits(row, rosters, id_ranges):
            raise InputError(f"{source}: row {row.query_id} does not fit a cyclic export of these clusters and queries")

    trials: list[Trial] = []
    for index in sorted({row.cluster - 1 for row in rows}):
        trials += _cluster_trials(rosters[index], id_ranges[index], row_by_id, reading)
    return trials


def query_id_ranges(rosters: Sequence[Roster], rotations: Mapping[str, int]) -> list[range]:
    """The ids of each cluster in an export. They count from 1 over cluster, query and rotation.

    A cluster that `rotations` does not list has one rotation for each tool.
    """
    ranges = []
    start = 1
    for roster in rosters:
        ids_a_query = rotations.get(roster.id, len(roster.tools))
        end = start + len(roster.queries) * ids_a_query
        ranges.append(range(start, end))
        start = end
    return ranges


def _fits(row: SelectionRow, rosters: Sequence[Roster], id_ranges: Sequence[range]) -> bool:
    if not 1 <= row.cluster <= len(rosters):
        return False

    index = row.cluster - 1
    places = range(1, len(rosters[index].tools) + 1)
    return row.query_id in id_ranges[index] and row.endpoint in places and row.position in places


def _cluster_trials(
    roster: Roster, query_ids: range, row_by_id: Mapping[int, SelectionRow], reading: Reading
) -> Iterator[Trial]:
    size = len(roster.tools)
    offers = [_in_order(roster.tools, order) for order in orders(size, "cycle")]

    first_asked: dict[str, int] = {}  # a query that is repeated is one unit of evidence
    for offset, query_id in enumerate(query_ids):
        query, rotation = divmod(offset, size)
        unit = first_asked.setdefault(roster.queries[query], query)

        row = row_by_id.get(query_id)
        if row:
            pick = reading(RecordedPick.of(row, rotation))
            picked = roster.tools[pick.endpoint]
            # The list that has the endpoint there. It is the rotation's own, unless the position is wrong.
            offer = offers[(pick.endpoint - pick.position) % size]
        else:
            picked = None
            offer = offers[rotation]

        yield Trial(
            key=str(query_id),
            group=roster.id,
            query_id=f"{roster.id}/{unit}",
            rotation=rotation,
            order=offer,
            outcome="picked" if row else "error",
            picked=picked,
            error=None if row else "no row, for an unrecorded cause",
        )


def _in_order(tools: Sequence[str], order: Sequence[int]) -> tuple[str, ...]:
    return tuple(tools[index] for index in order)


def _is_misplaced(trial: Trial, roster: Roster) -> bool:
    """Whether its row implied another list than that of its rotation."""
    return trial.order[0] != roster.tools[trial.rotation]
