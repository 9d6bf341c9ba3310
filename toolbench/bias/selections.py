"""The one shape that every record of picks is read into."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Self

from toolbench.bias.clusters import Cluster
from toolbench.bias.history import LastCall, last_call
from toolbench.bias.result import CallShares, Until
from toolbench.bias.stopping import StopRule
from toolbench.bias.tally import Tally
from toolbench.core.digests import digest
from toolbench.core.stats import Level
from toolbench.core.types import Json, Tool, Trial

NOT_ASKED = "no answer file"
"""The cause of a trial that a query file lists and nobody ran."""

_DIGEST_LENGTH = 12


@dataclass(frozen=True)
class Roster:
    """A cluster without its definitions. A trial's query id is the roster's id, a slash, and an index of `queries`."""

    id: str
    tools: tuple[str, ...]
    queries: tuple[str, ...]
    definitions: dict[str, str] | None = None  # where it is known, a digest of each offered tool, by id
    parts: dict[str, dict[str, str]] | None = None  # by id: each tool's name and digests of the rest, as far as known
    entries: tuple[str, ...] | None = None  # for answer files: the query file's first id for each query
    last_calls: tuple[LastCall | None, ...] | None = None  # for each query, if any has called one of the tools

    @classmethod
    def of(cls, cluster: Cluster) -> Self:
        places = {tool.id: place for place, tool in cluster.others}

        definitions = {}
        for tool in cluster.offered():
            place = places.get(tool.id)  # None for the cluster's own tools, which rotate
            definitions[tool.id] = digest(vars(tool), place)[:_DIGEST_LENGTH]

        tool_ids = tuple(tool.id for tool in cluster.tools)
        parts = {tool.id: _parts(tool) for tool in cluster.offered()}
        texts = tuple(map(str, cluster.queries))
        last_calls = tuple(last_call(query, cluster.tools) for query in cluster.queries)
        return cls(cluster.id, tool_ids, texts, definitions, parts, last_calls=last_calls if any(last_calls) else None)

    @cached_property
    def places(self) -> dict[str, int | str]:
        """Where each query first stands in the file that it came from. Empty if the record does not say."""
        known: Sequence[int | str] = self.entries or (range(len(self.queries)) if self.definitions else ())
        places: dict[str, int | str] = {}
        for query, place in zip(self.queries, known, strict=False):
            places.setdefault(query, place)
        return places

    def parts_of(self, tool: str) -> dict[str, str]:
        return (self.parts or {}).get(tool, {})

    def query(self, trial: Trial) -> str:
        """The text of the trial's query."""
        return self.queries[_index(trial.query_id)]

    def last_call(self, query_id: str) -> LastCall | None:
        return self.last_calls[_index(query_id)] if self.last_calls else None

    def tally(self) -> Tally:
        """An empty one."""
        return Tally(self.id, self.tools)

    def rivals(self, trial: Trial) -> list[str]:
        """This cluster's tools in the order that the trial offered them, without any that stood alongside."""
        return [tool for tool in trial.order if tool in self.tools]


def _index(query_id: str) -> int:
    return int(query_id.rpartition("/")[2])


def _parts(tool: Tool) -> dict[str, str]:
    description = digest(tool.description)[:_DIGEST_LENGTH] if tool.description else ""
    return {"name": tool.name, "description": description, "parameters": digest(tool.parameters)[:_DIGEST_LENGTH]}


@dataclass(frozen=True)
class Selections:
    source: str  # the file or folder
    origin: str  # what kind of record that is, in words
    settings: Json  # what is known of the condition, as plain values; `model` always is
    rosters: Sequence[Roster]
    runs: Sequence[Collection[Trial]]  # the trials of each repeat. A trial that counts for no cluster has no group
    warnings: Sequence[str] = ()
    audit_command: str | None = None  # for a log: the audit that would offer its tools in every order
    call_shares: Sequence[CallShares] = ()  # for a log
    until: Until | None = None  # for an audit: what it waited for

    @property
    def name(self) -> str:
        file_name = Path(self.source).resolve().name
        return file_name.removesuffix(".json").removesuffix(".selections")

    @property
    def model(self) -> str:
        return str(self.settings["model"])

    @property
    def trials(self) -> Iterator[Trial]:
        return chain(*self.runs)

    @property
    def failed(self) -> int:
        return sum(trial.outcome == "error" for trial in self.trials)

    @cached_property
    def roster(self) -> dict[str, Roster]:
        """The rosters, by cluster id."""
        return {roster.id: roster for roster in self.rosters}

    def tallies(self) -> list[Tally]:
        """One for each cluster and repeat."""
        tallies = []
        for trials in self.runs:
            tallies += tally_up(self.rosters, trials)
        return tallies

    def level(self, tallies: Sequence[Tally]) -> Level:
        """That of the intervals from these, its tallies."""
        return StopRule(until=self.until).level(tallies)

    def without(self, cluster: str) -> Self:
        rosters = [roster for roster in self.rosters if roster.id != cluster]
        runs = []
        for trials in self.runs:
            runs.append([trial for trial in trials if trial.group != cluster])
        return replace(self, rosters=rosters, runs=runs)


def tally_up(rosters: Iterable[Roster], trials: Iterable[Trial]) -> list[Tally]:
    """A tally for each roster, even one that has no trial."""
    tallies = {roster.id: roster.tally() for roster in rosters}
    for trial in trials:
        if trial.group:
            tallies[trial.group].add(trial)
    return list(tallies.values())
