"""The selections in logs of real requests and replies."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from toolbench.bias.clusters import Cluster, ClusterSet
from toolbench.bias.selections import Selections
from toolbench.bias.sources.log_clusters import LogClusters, LoggedRequest
from toolbench.catalogue.groups import Group
from toolbench.core.digests import digest
from toolbench.core.errors import InputError, flag
from toolbench.core.text import count, shorten
from toolbench.core.types import Reply, Trial
from toolbench.formats.log_file import Exchange, LogFile
from toolbench.formats.tools.endpoint import Endpoint
from toolbench.formats.tools.tool_files import Catalogue
from toolbench.runner.outcome import outcome_of_calls

_AUDIT_QUERIES = 100  # for each group, at most
_LONGEST_QUERY = 2000  # characters
_MODELS_NAMED = 5  # in a warning


class RequestLog:
    """The requests of one or more log files. A tool is known by its name, as it was to the model."""

    def __init__(self, paths: Sequence[Path], only_model: str | None = None) -> None:
        self.source = ", ".join(map(str, paths))
        self.models = Counter[str]()  # requests, by the model that they went to
        self._only_model = only_model
        self._requests: list[LoggedRequest] = []
        self._omissions: list[str] = []
        self._versions = defaultdict[str, dict[str, Endpoint]](dict)  # by name, then by definition
        self._orders: dict[str, tuple[str, ...]] = {}  # by the digest of a tool list, so that each is read once

        for path in paths:
            causes = self._read(path)
            if len(paths) == 1 and not self._requests:
                raise InputError(f"{path}: holds no logged request that offers tools, with its reply: {causes}")
            if causes:
                self._omissions.append(f"Left out of {path.name}: {causes}.")

        if not self._requests:
            raise InputError(f"{self.source}: no logged request offers tools. {' '.join(self._omissions)}")

    @property
    def endpoints(self) -> list[Endpoint]:
        """The latest definition under each name."""
        return [next(reversed(versions.values())) for versions in self._versions.values()]

    def selections(self, groups: Sequence[Group], audit_command: str | None = None) -> Selections:
        clusters = LogClusters(groups)
        trials = [clusters.place(request) for request in self._requests]
        return Selections(
            source=self.source,
            origin="Logged requests",
            settings={"model": ", ".join(self.models)},
            rosters=clusters.rosters(),
            runs=[trials],
            warnings=list(self._warnings(groups, clusters.unrivalled)),
            audit_command=audit_command,
        )

    def benchmark(self, groups: Sequence[Group]) -> ClusterSet | None:
        """The groups, with the opening queries that led to them, to audit in every order."""
        clusters = []
        for group in groups:
            queries = self._queries_that_led_to(group)
            if queries:
                tools = tuple(member.tool for member in group.members)
                clusters.append(Cluster(group.task, tools, queries))

        if not clusters:
            return None
        return ClusterSet(tuple(clusters), ("The queries come from logged requests.",))

    def _queries_that_led_to(self, group: Group) -> tuple[str, ...]:
        members = {member.id for member in group.members}
        requests = [request for request in self._requests if request.trial.picked in members]

        queries = [request.query for request in requests if request.query]
        if not queries:
            queries = [request.conversation for request in requests]
        return tuple(dict.fromkeys(queries))[:_AUDIT_QUERIES]

    def _read(self, path: Path) -> str:
        """Keep the file's usable requests, and say what was left out."""
        file = LogFile(path)
        for exchange in file.exchanges():
            if self._only_model not in (None, exchange.model):
                file.skip(exchange.line, f"a request to {exchange.model}")
            elif not exchange.is_free:
                file.skip(exchange.line, "a request whose tool_choice settled the choice")
            else:
                self._keep(exchange, file)
        return file.describe_skipped()

    def _keep(self, exchange: Exchange, file: LogFile) -> None:
        try:
            order = self._order(exchange.tools)
        except InputError:
            file.skip(exchange.line, "a request whose tools cannot be read")
            return

        key = f"{file.path.name}:{exchange.line}"
        opening = _opening(exchange.said)
        request = LoggedRequest(
            trial=_trial(key, order, exchange.reply),
            conversation=opening or f"({key})",
            query=opening if exchange.said == [opening] else None,
        )
        self._requests.append(request)
        self.models[exchange.model] += 1

    def _order(self, tools: list[object]) -> tuple[str, ...]:
        """The names in a request's tool list. Their definitions are noted on the way."""
        listing = digest(tools)
        if listing in self._orders:
            return self._orders[listing]

        catalogue = Catalogue()
        catalogue.add({"tools": tools}, "", "")
        for listed in catalogue.endpoints:
            endpoint = replace(listed, provider="", id=listed.name)
            definition = json.dumps(vars(endpoint.tool), sort_keys=True)
            self._versions[endpoint.id][definition] = endpoint

        names = dict.fromkeys(listed.name for listed in catalogue.endpoints)
        self._orders[listing] = tuple(names)
        return self._orders[listing]

    def _warnings(self, groups: Sequence[Group], unrivalled: int) -> Iterator[str]:
        yield from self._omissions

        if len(self.models) > 1:
            commonest = self.models.most_common(_MODELS_NAMED)
            models = ", ".join(f"{name} ({times:,})" for name, times in commonest)
            yield f"The log mixes models, and the shares pool them: {models}. {flag('only_model')} takes one."

        grouped = [member.id for group in groups for member in group.members]
        edited = [name for name in grouped if len(self._versions[name]) > 1]
        if edited:
            yield f"The definition of {', '.join(edited)} changes within the log, and the shares pool its versions."

        if unrivalled:
            requests = count(unrivalled, "request")
            yield f"In {requests} the tool that was picked had no rival on offer. They are not scored."

        proposed = [group.task for group in groups if group.verified is False]
        if proposed:
            yield f"Grouped by their wording alone: {', '.join(proposed)}. {flag('group')} names the groups instead."

        yield (
            "A log is no experiment. A tool may lead because it suits these queries better, and an order that "
            "depends on the query can pass for position bias."
        )


def _opening(said: Sequence[str]) -> str:
    """The user's first words. Long ones are cut, and a digest still tells them apart."""
    opening = said[0] if said else ""
    if len(opening) <= _LONGEST_QUERY:
        return opening
    return f"{shorten(opening, _LONGEST_QUERY)} {digest(opening)[:8]}"


def _trial(key: str, order: tuple[str, ...], reply: Reply | None) -> Trial:
    """A trial that belongs to no cluster yet."""
    unanswered = Trial(key, group="", query_id="", rotation=0, order=order, outcome="error")
    if reply is None:
        return replace(unanswered, error="the request failed")

    ids_by_name = {name: name for name in order}
    outcome, picked = outcome_of_calls(reply, ids_by_name)
    without_text = replace(reply, text="")
    return replace(unanswered, outcome=outcome, picked=picked, replies=(without_text,))
