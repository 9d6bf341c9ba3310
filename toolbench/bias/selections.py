"""The one shape that every record of picks is read into."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Self

from toolbench.bias.clusters import Cluster
from toolbench.bias.tally import Tally
from toolbench.core.digests import digest
from toolbench.core.types import Json, Trial


@dataclass(frozen=True)
class Roster:
    """A cluster without its definitions. A trial's query id is the roster's id, a slash, and an index of `queries`."""

    id: str
    tools: tuple[str, ...]
    queries: tuple[str, ...]
    definitions: dict[str, str] | None = None  # where it is known, a digest of each offered tool, by id

    @classmethod
    def of(cls, cluster: Cluster) -> Self:
        places = {tool.id: place for place, tool in cluster.others}
        seen = {tool.id: digest(vars(tool), places.get(tool.id))[:12] for tool in cluster.offered()}
        return cls(cluster.id, tuple(tool.id for tool in cluster.tools), cluster.queries, seen)

    def query(self, trial: Trial) -> str:
        return self.queries[int(trial.query_id.rpartition("/")[2])]


@dataclass(frozen=True)
class Selections:
    source: str  # the file or folder
    origin: str  # what kind of record that is, in words
    settings: Json  # what is known of the condition, as plain values; `model` always is
    rosters: Sequence[Roster]
    runs: Sequence[Sequence[Trial]]  # the trials of each repeat. A trial that counts for no cluster has no group
    warnings: Sequence[str] = ()
    audit_command: str | None = None  # for a log: the audit that would offer its tools in every order

    @property
    def name(self) -> str:
        return Path(self.source).resolve().name.removesuffix(".json").removesuffix(".selections")

    @property
    def trials(self) -> Iterator[Trial]:
        return chain(*self.runs)

    @property
    def failed(self) -> int:
        return sum(trial.outcome == "error" for trial in self.trials)

    @cached_property
    def roster(self) -> dict[str, Roster]:
        return {roster.id: roster for roster in self.rosters}

    def tallies(self) -> list[Tally]:
        """One for each cluster and repeat."""
        return [tally for trials in self.runs for tally in tally_up(self.rosters, trials)]

    def without(self, cluster: str) -> Self:
        runs = [[trial for trial in trials if trial.group != cluster] for trials in self.runs]
        return replace(self, rosters=[roster for roster in self.rosters if roster.id != cluster], runs=runs)


def tally_up(rosters: Iterable[Roster], trials: Iterable[Trial]) -> list[Tally]:
    found = {roster.id: Tally(roster.id, roster.tools) for roster in rosters}
    for trial in trials:
        if trial.group:
            found[trial.group].add(trial)
    return list(found.values())
