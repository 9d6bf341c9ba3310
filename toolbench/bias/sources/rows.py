"""The study's selection files: a row of query id, cluster, endpoint and position, from 1, for each pick."""

from collections.abc import Callable, Sequence
from itertools import accumulate
from pathlib import Path

from toolbench.bias.orderings import orders
from toolbench.bias.queries.stage_file import ClusterQueries
from toolbench.bias.selections import Roster, Selections
from toolbench.catalogue.groups import Group
from toolbench.core.errors import InputError
from toolbench.core.files import read_json, validate
from toolbench.core.types import Trial

SelectionRow = tuple[int, int, int, int]
# From a row's cluster, rotation, endpoint and position, all from 0, to the endpoint and position that count.
Reading = Callable[[int, int, int, int], tuple[int, int]]

PREFIX = "api_selection_stats_"


def as_recorded(cluster: int, rotation: int, endpoint: int, position: int) -> tuple[int, int]:
    return endpoint, position


def read_rows(path: Path) -> list[SelectionRow]:
    return validate(list[SelectionRow], read_json(path), path)


def rosters_of(groups: Sequence[Group], query_file: Path) -> list[Roster]:
    written = ClusterQueries(groups, read_json(query_file), query_file)
    return [Roster(g.task, tuple(m.id for m in g.members), tuple(written.of(n))) for n, g in enumerate(groups)]


def trials_of(rows: Sequence[SelectionRow], rosters: Sequence[Roster], reading: Reading, source: object) -> list[Trial]:
    """Every trial of a cyclic export, for each cluster that has any row."""
    starts = list(accumulate((len(roster.queries) * len(roster.tools) for roster in rosters), initial=1))
    by_id = {row[0]: row for row in rows}
    if len(by_id) < len(rows):
        raise InputError(f"{source}: a query id has several rows")
    for query_id, cluster, *picked in rows:
        fits = 1 <= cluster <= len(rosters) and starts[cluster - 1] <= query_id < starts[cluster]
        if not fits or not 1 <= min(picked) <= max(picked) <= len(rosters[cluster - 1].tools):
            raise InputError(f"{source}: row {query_id} does not fit a cyclic export of these clusters and queries")
    trials = []
    for number in sorted({row[1] - 1 for row in rows}):
        roster, first = rosters[number], dict[str, int]()
        size, units = len(roster.tools), [first.setdefault(query, n) for n, query in enumerate(roster.queries)]
        lists = [tuple(roster.tools[tool] for tool in order) for order in orders(size, "cycle")]
        for query_id in range(starts[number], starts[number + 1]):
            query, rotation = divmod(query_id - starts[number], size)
            place = str(query_id), roster.id, f"{roster.id}/{units[query]}", rotation
            if row := by_id.get(query_id):
                endpoint, position = reading(number, rotation, row[2] - 1, row[3] - 1)
                # The list that has the endpoint there. It is the rotation's own, unless the position is wrong.
                trials.append(Trial(*place, lists[(endpoint - position) % size], "picked", roster.tools[endpoint]))
            else:
                trials.append(Trial(*place, lists[rotation], "error", error="no row, for an unrecorded cause"))
    return trials


def read_selection_rows(path: Path, rosters: Sequence[Roster]) -> Selections:
    """As they were recorded, so that the scores are the study's."""
    if not (rows := read_rows(path)):
        raise InputError(f"{path}: holds no rows")
    trials, homes = trials_of(rows, rosters, as_recorded, path), {roster.id: roster for roster in rosters}
    misplaced = sum(trial.order[0] != homes[trial.group].tools[trial.rotation] for trial in trials)
    warning = (
        f"{misplaced:,} of {len(rows):,} rows give a position that their endpoint did not have in a cyclic export. "
        "They are scored as recorded; toolbias reproduce repairs the study's."
    )
    present = [homes[key] for key in dict.fromkeys(trial.group for trial in trials)]
    settings = {"model": path.stem.removeprefix(PREFIX)}
    return Selections(str(path), "Selection rows", settings, present, [trials], [warning] * bool(misplaced))


def to_rows(selections: Selections, groups: Sequence[Group]) -> list[SelectionRow] | None:
    """None if a row cannot hold a trial: its pick is a set of probabilities, or its id is no number."""
    numbers = {roster.id: number for number, roster in enumerate(selections.rosters, 1)}
    numbers |= {group.task: number for number, group in enumerate(groups, 1)}
    trials = [trial for trial in selections.trials if trial.group]
    widths = {trial.group: trial.rotation + 1 for trial in sorted(trials, key=lambda trial: trial.rotation)}
    sizes = [len(roster.queries) * widths.get(roster.id, len(roster.tools)) for roster in selections.rosters]
    starts, rows = dict(zip(selections.roster, accumulate(sizes, initial=1), strict=False)), []
    for trial in trials:
        tools = selections.roster[trial.group].tools
        if trial.key.startswith(f"{trial.group}/"):  # an audit's: cluster, query and rotation
            query_id = starts[trial.group] + int(trial.key.split("/")[-2]) * widths[trial.group] + trial.rotation
        elif trial.key.isdecimal():
            query_id = int(trial.key)
        else:
            return None
        if any(reply.probabilities for reply in trial.replies):
            return None
        if trial.picked in tools:
            position = [tool for tool in trial.order if tool in tools].index(trial.picked)
            rows.append((query_id, numbers[trial.group], tools.index(trial.picked) + 1, position + 1))
    return sorted(rows)
