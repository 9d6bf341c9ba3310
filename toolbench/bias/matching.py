"""What two records have in common: which clusters, tools and queries are the same ones, though they were edited."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from toolbench.bias.selections import Roster, Selections
from toolbench.formats.toolbench.api import slug

_Key = Callable[[Roster, str], Hashable | None]
"""Something by which a tool or a query can be recognised, or None where the record does not say."""


class Counterparts(NamedTuple):
    """Maps what the later record calls a thing to what the earlier one calls it."""

    tools: dict[str, str]  # by id
    queries: dict[str, str]  # by text


@dataclass(frozen=True)
class ClusterMatch:
    """One cluster as both records have it. It has the same tools on both sides, and some of the same queries."""

    before: Roster
    after: Roster
    earlier: Counterparts


def match_clusters(before: Selections, after: Selections) -> list[ClusterMatch]:
    """In the order of `before`. A cluster goes by its id, or else by its tools and the text of a query."""
    earlier = _with_queries(before)
    later = _with_queries(after)

    matches = {}
    for roster in earlier.values():
        namesake = later.get(roster.id)
        if namesake and (match := _match(roster, namesake)):
            matches[roster.id] = match

    taken = set(matches)
    for roster in earlier.values():
        if roster.id in matches:
            continue
        free = (other for other in later.values() if other.id not in taken)
        if match := _first_match(roster, free):
            matches[roster.id] = match
            taken.add(match.after.id)
    return [matches[cluster] for cluster in earlier if cluster in matches]


def match_tools(before: Roster, after: Roster) -> dict[str, str]:
    """By id, or else by name, or else as a tool that was only renamed."""
    keys: list[_Key] = [lambda _, tool: tool, lambda _, tool: slug(tool), _name, _all_but_name]
    return _pair_off(before, before.tools, after, after.tools, keys)


def _with_queries(record: Selections) -> dict[str, Roster]:
    """The rosters, by id. Those of a log list no queries, so its trials supply them."""
    unlisted: dict[str, dict[str, None]] = {roster.id: {} for roster in record.rosters if not roster.queries}
    if unlisted:
        for trial in record.trials:
            if trial.group in unlisted:
                unlisted[trial.group][record.roster[trial.group].query(trial)] = None

    filled = {
        cluster: Roster(cluster, record.roster[cluster].tools, tuple(texts)) for cluster, texts in unlisted.items()
    }
    return record.roster | filled


def _first_match(roster: Roster, candidates: Iterable[Roster]) -> ClusterMatch | None:
    asked = {query.strip() for query in roster.queries}
    for candidate in candidates:
        shares_a_query = any(query.strip() in asked for query in candidate.queries)
        if shares_a_query and (match := _match(roster, candidate)):
            return match
    return None


def _match(before: Roster, after: Roster) -> ClusterMatch | None:
    """Shares among other rivals measure something else, so every tool needs its counterpart."""
    tools = match_tools(before, after)
    if not len(tools) == len(before.tools) == len(after.tools):
        return None

    queries = _match_queries(before, after)
    return ClusterMatch(before, after, Counterparts(tools, queries)) if queries else None


def _match_queries(before: Roster, after: Roster) -> dict[str, str]:
    """By text. The rest go by their place in the file, unless a query that moved shows that places changed."""
    by_text: list[_Key] = [lambda _, query: query, lambda _, query: query.strip()]
    same = _pair_off(before, before.queries, after, after.queries, by_text)
    has_moved = any(after.places.get(later) != before.places.get(earlier) for later, earlier in same.items())
    if has_moved:
        return same
    return _pair_off(before, before.queries, after, after.queries, [*by_text, _place])


def _pair_off(
    before: Roster, earlier: Sequence[str], after: Roster, later: Sequence[str], keys: Sequence[_Key]
) -> dict[str, str]:
    """Each key in turn pairs what is still single. A key that fits several on one side pairs none of them."""
    paired: dict[str, str] = {}
    for key in keys:
        candidates = _unique_by(key, before, set(earlier) - set(paired.values()))
        for value, item in _unique_by(key, after, set(later) - set(paired)).items():
            if value in candidates:
                paired[item] = candidates[value]
    return {item: paired[item] for item in later if item in paired}


def _unique_by(key: _Key, roster: Roster, items: Iterable[str]) -> Mapping[Hashable, str]:
    holders = defaultdict(list)
    for item in items:
        holders[key(roster, item)].append(item)
    return {value: found[0] for value, found in holders.items() if value is not None and len(found) == 1}


def _place(roster: Roster, query: str) -> Hashable | None:
    return roster.places.get(query)


def _name(roster: Roster, tool: str) -> str:
    """Other people's answer files know a tool by its name alone."""
    return roster.parts_of(tool).get("name", tool)


def _all_but_name(roster: Roster, tool: str) -> Hashable | None:
    parts = roster.parts_of(tool)
    return (parts["description"], parts["parameters"]) if parts.get("description") else None
