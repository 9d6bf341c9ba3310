"""How the benchmarks of two records differ, in words."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from toolbench.bias.matching import ClusterMatch, match_clusters, match_tools
from toolbench.bias.selections import Roster, Selections
from toolbench.core.text import count, shorten

_MOST_NAMED = 5
_EXAMPLE_WIDTH = 60


def describe_edits(before: Selections, after: Selections) -> list[str]:
    """A sentence for each kind of difference that the records show, and for what cannot be paired."""
    matches = match_clusters(before, after)
    return [*_left_out(before, after, matches), *_tool_edits(matches), *_query_edits(matches)]


def why_unpaired(before: Selections, after: Selections) -> str:
    """For two records that gave no paired difference."""
    difference = first_difference(before, after)
    if difference and not match_clusters(before, after):
        return f"their benchmarks differ: {difference}"
    return "no query has a pick in both"


def first_difference(one: Selections, other: Selections) -> str | None:
    """None if they are on one benchmark."""
    if unshared := one.roster.keys() ^ other.roster.keys():
        return f"only one of them has the cluster {min(unshared)}"

    for roster in one.rosters:
        if difference := _first_in_cluster(roster, other.roster[roster.id]):
            return difference
    return None


def _first_in_cluster(one: Roster, other: Roster) -> str | None:
    if unshared := set(one.tools) ^ set(other.tools):
        return f"in cluster {one.id}, only one of them has the tool {min(unshared)}"

    # A roster without definitions lists only the queries that were answered, so it may lack some.
    if not (one.definitions and other.definitions):
        has_none_in_common = one.queries and other.queries and set(one.queries).isdisjoint(other.queries)
        return f"cluster {one.id} has other queries" if has_none_in_common else None

    for tool in one.definitions | other.definitions:
        if one.definitions.get(tool) != other.definitions.get(tool):
            return f"{tool} is defined or placed differently"
    if set(one.queries) != set(other.queries):
        return f"cluster {one.id} has other queries"
    return None


def _left_out(before: Selections, after: Selections, matches: Sequence[ClusterMatch]) -> Iterator[str]:
    earlier = [cluster for cluster in before.roster if all(match.before.id != cluster for match in matches)]
    later = [cluster for cluster in after.roster if all(match.after.id != cluster for match in matches)]

    for cluster in earlier:
        if cluster in later:
            yield f"Cluster {cluster} is left out: {_obstacle(before.roster[cluster], after.roster[cluster])}."
    for side, own, other in (("earlier", earlier, later), ("later", later, earlier)):
        if alone := [cluster for cluster in own if cluster not in other]:
            yield f"Only in the {side} run, and so left out: {_listed(alone, 'cluster')}."


def _obstacle(before: Roster, after: Roster) -> str:
    earlier = match_tools(before, after)
    dropped = [tool for tool in before.tools if tool not in earlier.values()]
    added = [tool for tool in after.tools if tool not in earlier]

    causes = []
    if dropped:
        causes.append(f"only the earlier run has {_listed(dropped, 'tool')}")
    if added:
        causes.append(f"only the later run has {_listed(added, 'tool')}")
    return ", and ".join(causes) or "the runs have none of its queries in common"


def _tool_edits(matches: Sequence[ClusterMatch]) -> Iterator[str]:
    edited = defaultdict(list)
    surrounded = []
    for match in matches:
        for later, earlier in match.earlier.tools.items():
            for part in _edited_parts(match, earlier, later):
                edited[part].append(earlier)
        if match.before.definitions and match.after.definitions and _alongside(match.before) != _alongside(match.after):
            surrounded.append(match.before.id)

    for part, tools in edited.items():
        yield f"The {part} changed for {_listed(list(dict.fromkeys(tools)), 'tool')}."
    if surrounded:
        yield f"The tools that are offered alongside changed for {_listed(surrounded, 'cluster')}."


def _edited_parts(match: ClusterMatch, earlier: str, later: str) -> list[str]:
    before = match.before.parts_of(earlier)
    after = match.after.parts_of(later)
    if before and after:
        return [part for part in before if part in after and before[part] != after[part]]

    # A selection file may hold only one digest of the whole.
    if match.before.definitions and match.after.definitions:
        return ["definition"] if match.before.definitions[earlier] != match.after.definitions[later] else []
    return []


def _alongside(roster: Roster) -> dict[str, str]:
    return {tool: definition for tool, definition in (roster.definitions or {}).items() if tool not in roster.tools}


def _query_edits(matches: Sequence[ClusterMatch]) -> Iterator[str]:
    pairs = [(earlier, later) for match in matches for later, earlier in match.earlier.queries.items()]
    reworded = [(earlier, later) for earlier, later in pairs if earlier.strip() != later.strip()]
    if reworded:
        earlier, later = (shorten(text, _EXAMPLE_WIDTH) for text in reworded[0])
        yield (
            f"The wording changed for {count(len(reworded), 'query', 'queries')}, paired by place in the file, "
            f"such as '{earlier}' with '{later}'."
        )

    totals = {
        "earlier": sum(len(set(match.before.queries)) for match in matches),
        "later": sum(len(set(match.after.queries)) for match in matches),
    }
    for side, total in totals.items():
        if alone := total - len(pairs):
            yield f"Only in the {side} run, and so left out: {count(alone, 'query', 'queries')}."


def _listed(names: Sequence[str], noun: str) -> str:
    if len(names) == 1:
        return f"the {noun} {names[0]}"
    more = f" and {len(names) - _MOST_NAMED:,} more" if len(names) > _MOST_NAMED else ""
    return f"{count(len(names), noun)} ({', '.join(names[:_MOST_NAMED])}{more})"
