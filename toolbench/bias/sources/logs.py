"""The selections in logs of real requests and replies."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from toolbench.bias.clusters import Cluster, ClusterSet
from toolbench.bias.selections import Roster, Selections
from toolbench.catalogue.groups import Group
from toolbench.core.digests import digest
from toolbench.core.errors import InputError
from toolbench.core.text import count, shorten
from toolbench.core.types import Trial
from toolbench.formats.log_file import Exchange, LogFile
from toolbench.formats.tools.endpoint import Endpoint
from toolbench.formats.tools.tool_files import Catalogue
from toolbench.runner.outcome import outcome_of_calls

_AUDIT_QUERIES = 100
_LONGEST_QUERY = 2000  # characters


@dataclass(frozen=True)
class _Request:
    trial: Trial
    conversation: str  # its opening words, which its later requests repeat
    query: str | None  # the user's words, if they are all that was said so far


class RequestLog:
    """A tool is known by its name, as it was to the model."""

    def __init__(self, paths: Sequence[Path], only_model: str | None = None) -> None:
        self.source = ", ".join(map(str, paths))
        self.models, self._requests, self._problems = Counter[str](), list[_Request](), list[str]()
        self._versions = defaultdict[str, dict[str, Endpoint]](dict)
        self._listings: dict[str, tuple[str, ...]] = {}
        for path in paths:
            file, before = LogFile(path), len(self._requests)
            for exchange in file.exchanges():
                if cause := self._add(exchange, path, only_model):
                    file.skip(exchange.line, cause)
            causes = "; ".join(f"{n:,} × {c} (first: line {file.first_skipped[c]})" for c, n in file.skipped.items())
            if len(self._requests) == before and len(paths) == 1:
                raise InputError(f"{path}: holds no logged request that offers tools, with its reply: {causes}")
            if causes:
                self._problems.append(f"Left out of {path.name}: {causes}.")
        if not self._requests:
            raise InputError(f"{self.source}: no logged request offers tools. {' '.join(self._problems)}")

    @property
    def endpoints(self) -> list[Endpoint]:
        """The latest definition under each name."""
        return [next(reversed(versions.values())) for versions in self._versions.values()]

    def selections(self, groups: Sequence[Group], audit_command: str | None = None) -> Selections:
        """A request counts for the group of the tool that it called first, among the members that it offered."""
        home = {member.id: group for group in groups for member in group.members}
        if len(home) < sum(len(group.members) for group in groups):
            raise InputError("--group: in a log, a tool can be in one group only")
        members = {group.task: tuple(member.id for member in group.members) for group in groups}
        units, trials, alone = defaultdict[str, dict[str, int]](dict), [], 0
        for request in self._requests:
            trial = request.trial
            if group := home.get(trial.picked or ""):
                absent = [member.id for member in group.members if member.id not in trial.order]
                name = f"{group.task} without {', '.join(absent)}" if absent else group.task
                if len(rivals := tuple(tool for tool in members[group.task] if tool not in absent)) > 1:
                    members[name], number = rivals, units[name].setdefault(request.conversation, len(units[name]))
                    trial = replace(trial, group=name, query_id=f"{name}/{number}")
                alone += len(rivals) < 2
            trials.append(trial)
        never_whole = {group.task for group in groups} - units.keys()
        split = {task for task in never_whole if any(name.startswith(f"{task} without ") for name in units)}
        rosters = [Roster(name, tools, tuple(units[name])) for name, tools in members.items() if name not in split]
        settings, warnings = {"model": ", ".join(self.models)}, list(self._warnings(groups, alone))
        return Selections(self.source, "Logged requests", settings, rosters, [trials], warnings, audit_command)

    def benchmark(self, groups: Sequence[Group]) -> ClusterSet | None:
        """The groups, with the opening queries that led to them, to audit in every order."""
        clusters = []
        for group in groups:
            ids = {member.id for member in group.members}
            led = [request for request in self._requests if request.trial.picked in ids and request.conversation]
            openings = [request.query for request in led if request.query] or [request.conversation for request in led]
            if queries := tuple(dict.fromkeys(openings))[:_AUDIT_QUERIES]:
                clusters.append(Cluster(group.task, tuple(member.tool for member in group.members), queries))
        return ClusterSet(tuple(clusters), ("The queries come from logged requests.",)) if clusters else None

    def _add(self, exchange: Exchange, path: Path, only_model: str | None) -> str | None:
        """Keep an exchange, or say why not."""
        if only_model not in (None, exchange.model):
            return f"a request to {exchange.model}"
        if not exchange.is_free:
            return "a request whose tool_choice settled the choice"
        try:
            order = self._order(exchange.tools)
        except InputError:
            return "a request whose tools cannot be read"
        key, reply = f"{path.name}:{exchange.line}", exchange.reply
        if reply:
            outcome, picked = outcome_of_calls(reply, dict(zip(order, order, strict=True)))
            trial = Trial(key, "", "", 0, order, outcome, picked, (replace(reply, text=""),))
        else:
            trial = Trial(key, "", "", 0, order, "error", error="the request failed")
        opening = exchange.said[0] if exchange.said else ""
        if len(opening) > _LONGEST_QUERY:  # cut, but still told apart
            opening = f"{shorten(opening, _LONGEST_QUERY)} {digest(opening)[:8]}"
        is_whole = exchange.said == [opening]
        self._requests.append(_Request(trial, opening or f"({key})", opening if is_whole else None))
        self.models[exchange.model] += 1
        return None

    def _order(self, tools: list[object]) -> tuple[str, ...]:
        if (listing := digest(tools)) not in self._listings:
            catalogue = Catalogue()
            catalogue.add({"tools": tools}, "", "")
            endpoints = [replace(entry, provider="", id=entry.name) for entry in catalogue.endpoints]
            for entry in endpoints:
                self._versions[entry.id][json.dumps(vars(entry.tool), sort_keys=True)] = entry
            self._listings[listing] = tuple(dict.fromkeys(entry.id for entry in endpoints))
        return self._listings[listing]

    def _warnings(self, groups: Sequence[Group], alone: int) -> Iterator[str]:
        yield from self._problems
        if len(self.models) > 1:
            models = ", ".join(f"{name} ({times:,})" for name, times in self.models.most_common(5))
            yield f"The log mixes models, and the shares pool them: {models}. --only-model takes one."
        if edited := [m.id for group in groups for m in group.members if len(self._versions[m.id]) > 1]:
            yield f"The definition of {', '.join(edited)} changes within the log, and the shares pool its versions."
        if alone:
            yield f"In {count(alone, 'request')} the tool that was picked had no rival on offer. They are not scored."
        if proposed := [group.task for group in groups if group.verified is False]:
            yield f"Grouped by their wording alone: {', '.join(proposed)}. --group names the groups instead."
        yield (
            "A log is no experiment. A tool may lead because it suits these queries better, and an order that "
            "depends on the query can pass for position bias."
        )
