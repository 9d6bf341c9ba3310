"""Clusters that are each offered as one neutral tool, and the providers to which a gateway would send its calls."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

from toolbench.balance.schedule import Schedule
from toolbench.balance.translation import CannotExpressError, Translation
from toolbench.bias.clusters import Cluster
from toolbench.bias.manifest import StoredMerge
from toolbench.catalogue.merging.draft import DraftedGroup, draft_group
from toolbench.core.names import distinct
from toolbench.core.types import Case, Json, Tool, Trial
from toolbench.formats.gateway_file import GroupEntry


@dataclass(frozen=True)
class MergedClusters:
    groups: Mapping[str, DraftedGroup]  # by cluster

    @classmethod
    def drafted(cls, clusters: Sequence[Cluster], weights: Mapping[str, float]) -> Self:
        """`weights` are by tool id."""
        drafts = [draft_group(cluster.tools, cluster.id) for cluster in clusters]
        names = distinct((draft.name for draft in drafts), "_")

        groups = {}
        for cluster, draft, name in zip(clusters, drafts, names, strict=True):
            for tool, member in zip(draft.members, draft.entry.members, strict=True):
                member.weight = weights.get(tool.id, member.weight)
            groups[cluster.id] = replace(draft, name=name)
        return cls(groups)

    @classmethod
    def from_json(cls, stored: Mapping[str, StoredMerge], clusters: Sequence[Cluster]) -> Self:
        groups = {}
        for cluster in clusters:
            entry = GroupEntry.model_validate(stored[cluster.id]["entry"])
            groups[cluster.id] = DraftedGroup(stored[cluster.id]["name"], entry, cluster.tools)
        return cls(groups)

    def to_json(self) -> dict[str, StoredMerge]:
        return {
            cluster: {"name": group.name, "entry": group.entry.model_dump(exclude_defaults=True)}
            for cluster, group in self.groups.items()
        }

    def offered(self, case: Case) -> list[Tool]:
        """Each cluster's neutral tool stands where its first member stood."""
        tools: dict[str, Tool] = {}
        for tool in case.tools:
            home = self._home(tool.id, case.group)
            shown = tool if home is None else replace(self.groups[home].tool, id=_neutral_id(home))
            tools.setdefault(shown.id, shown)
        return list(tools.values())

    def stand_ins(self, cluster: Cluster) -> dict[str, str]:
        """For each merged tool that this cluster's cases list, the id of the neutral one."""
        homes = {tool.id: self._home(tool.id, cluster.id) for tool in cluster.offered()}
        return {tool: _neutral_id(home) for tool, home in homes.items() if home is not None}

    def routed(self, trials: Iterable[Trial], seed: int) -> Iterator[Trial]:
        """The trials, with each pick of a neutral tool as one of a provider."""
        routers = {cluster: _ClusterRouter(group, seed) for cluster, group in self.groups.items()}

        # In a fixed order, so that the order in which replies arrived cannot change a digit.
        for trial in sorted(trials, key=lambda trial: trial.key):
            if not trial.replies:
                yield trial
                continue
            renamed = self._with_others_named(trial)
            yield routers[trial.group].routed(renamed, _neutral_id(trial.group))

    def _with_others_named(self, trial: Trial) -> Trial:
        """A pick of another cluster's tool is wrong whoever serves it, so it goes to the first that was listed."""
        first_listed: dict[str, str] = {}
        for tool in trial.order:
            home = self._home(tool, trial.group)
            if home is not None and home != trial.group:
                first_listed.setdefault(_neutral_id(home), tool)

        reply, *later = trial.replies
        if reply.probabilities:
            chances = dict(reply.probabilities)
            for neutral in first_listed.keys() & chances.keys():
                chances[first_listed[neutral]] = chances.pop(neutral)
            reply = replace(reply, probabilities=chances)
        picked = first_listed.get(trial.picked, trial.picked) if trial.picked else None
        return replace(trial, picked=picked, replies=(reply, *later))

    def _home(self, tool: str, cluster: str) -> str | None:
        """Ids are unique only within a cluster. A distractor belongs to the first that has it."""
        homes = self._homes.get(tool, [])
        return cluster if cluster in homes else next(iter(homes), None)

    @cached_property
    def _homes(self) -> dict[str, list[str]]:
        homes: dict[str, list[str]] = {}
        for cluster, group in self.groups.items():
            for tool in group.members:
                homes.setdefault(tool.id, []).append(cluster)
        return homes


class _ClusterRouter:
    def __init__(self, group: DraftedGroup, seed: int) -> None:
        members = zip(group.members, group.entry.members, strict=True)
        self._weights = {tool.id: member.weight for tool, member in members}
        self._translations = group.translations
        self._schedule = Schedule(self._weights, seed)

    def routed(self, trial: Trial, neutral: str) -> Trial:
        if trial.replies[0].probabilities:
            return self._shared_out(trial, neutral)
        return self._sent(trial) if trial.picked == neutral else trial

    def _shared_out(self, trial: Trial, neutral: str) -> Trial:
        """Exact choice writes no arguments, so each member gets its weight's part of the chance of a call."""
        reply, *later = trial.replies
        chances = dict(reply.probabilities or {})
        chance = chances.pop(neutral)
        weights = self._weights if any(self._weights.values()) else dict.fromkeys(self._weights, 1.0)
        chances |= {tool: chance * weight / sum(weights.values()) for tool, weight in weights.items()}

        picked = (
            self._schedule.take(trial.group, self._places(weights, trial)) if trial.picked == neutral else trial.picked
        )
        return replace(trial, picked=picked, replies=(replace(reply, probabilities=chances), *later))

    def _sent(self, trial: Trial) -> Trial:
        """The call goes, in its own words, to the member whose turn it is among those that can express it.

        One that none can reaches no provider, so it is lost, and is no one's pick.
        """
        reply, *later = trial.replies
        call, *other_calls = reply.calls
        able = {} if call.arguments is None else _translated(call.arguments, self._translations)
        if not able:
            return replace(trial, outcome="no_call", picked=None)

        picked = self._schedule.take(trial.group, self._places(able, trial))
        reply = replace(reply, calls=(replace(call, arguments=able[picked]), *other_calls))
        return replace(trial, picked=picked, replies=(reply, *later))

    def _places(self, members: Iterable[str], trial: Trial) -> dict[str, int]:
        listed = [tool for tool in trial.order if tool in self._weights]
        return {tool: listed.index(tool) if tool in listed else len(listed) for tool in members}


def _translated(arguments: Json, translations: Mapping[str, Translation]) -> dict[str, Json]:
    able = {}
    for member, translation in translations.items():
        try:
            able[member] = translation.apply(arguments)
        except CannotExpressError:
            continue
    return able


def _neutral_id(cluster: str) -> str:
    return f"merged:{cluster}"
