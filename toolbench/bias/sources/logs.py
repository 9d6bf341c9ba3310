"""The selections in logs of real requests and replies."""

import json
import sqlite3
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from toolbench.bias.clusters import Cluster, ClusterSet
from toolbench.bias.selections import Selections
from toolbench.bias.sources.log_clusters import LogClusters
from toolbench.bias.sources.log_store import LoggedRequest, RequestStore
from toolbench.bias.sources.log_warnings import on_clusters, on_reading
from toolbench.catalogue.groups import Group
from toolbench.core.digests import digest
from toolbench.core.errors import InputError
from toolbench.core.names import distinct
from toolbench.core.progress import progress_bar
from toolbench.core.text import count, printable, shorten
from toolbench.formats.logs.exchanges import Exchange, ExchangeReader
from toolbench.formats.logs.folders import files_in
from toolbench.formats.logs.omissions import LogPlace
from toolbench.formats.tools.endpoint import Endpoint

_LONGEST_QUERY = 2000  # characters
_SHORTEST_IDENTITY = 16  # characters; a span's id has as many, and shorter ones may only count a file's lines
_MOST_TOKENS = 2**62  # that the store can hold


class RequestLog:
    """The requests of log files and folders. A tool is known by its name, as it was to the model."""

    def __init__(self, paths: Sequence[Path], only_model: str | None = None) -> None:
        self.source = ", ".join(map(str, paths))
        self.models = Counter[str]()  # requests, by the model that they went to
        self.lacks_tools = False  # whether some calls came without the list of what was offered
        self._store = RequestStore()
        self._unopened: list[Path] = []
        self._counts_executions = False

        self._reader = ExchangeReader(self._files(paths), only_model)
        try:
            self._read()
        except sqlite3.OperationalError as error:
            raise InputError(f"{self.source}: its requests cannot be kept in the temporary folder: {error}") from error

        if not self._store:
            causes = " ".join([f"{self._reader.omissions.describe()}.", *self._reader.advice])
            raise InputError(f"{self.source}: holds no logged request that offers tools, with its reply: {causes}")

    @cached_property
    def ids(self) -> dict[str, str]:
        """Each tool's id, by its full name. It has its namespace only if another tool has the same name."""
        endpoints = self._reader.tools.endpoints
        namesakes = Counter(endpoint.name for endpoint in endpoints.values())
        return {full: endpoint.name if namesakes[endpoint.name] == 1 else full for full, endpoint in endpoints.items()}

    @property
    def endpoints(self) -> list[Endpoint]:
        """The latest definition of each tool."""
        return [replace(endpoint, id=self.ids[full]) for full, endpoint in self._reader.tools.endpoints.items()]

    def clusters(self, groups: Sequence[Group]) -> LogClusters:
        built_in = {self.ids[full] for full in self._reader.tools.built_in}
        return LogClusters(self._store, groups, self.ids, built_in)

    def selections(self, clusters: LogClusters, audit_command: str | None = None) -> Selections:
        return Selections(
            source=self.source,
            origin="Logged requests",
            settings={"model": ", ".join(self.models)},
            rosters=clusters.rosters(self._reader.omissions.unread),
            runs=[clusters],
            warnings=[*self.warnings(), *on_clusters(clusters, self._reader.tools, self.ids)],
            audit_command=audit_command,
            call_shares=clusters.call_shares(),
        )

    def warnings(self) -> Iterator[str]:
        """On what was read, whatever the groups."""
        yield from on_reading(self._reader, self.models, self._counts_executions)
        if self._unopened:
            files = count(len(self._unopened), "file")
            yield f"{files} not named like a log, such as {self._unopened[0]}, went unread. To read one, name it."

    def benchmark(self, clusters: LogClusters) -> ClusterSet | None:
        """The groups whose tools are defined, with the opening queries that led to them, to audit in every order."""
        defined = {self.ids[full] for full in self.ids if self._reader.tools.is_defined(full)}
        auditable = []
        for group in clusters.groups:
            queries = clusters.queries(group.task)
            if queries and all(member.id in defined for member in group.members):
                auditable.append(Cluster(group.task, tuple(member.tool for member in group.members), queries))

        if not auditable:
            return None
        return ClusterSet(tuple(auditable), ("The queries come from logged requests.",))

    def _files(self, paths: Sequence[Path]) -> dict[str, Path]:
        """By a name of its own."""
        named = {}
        for path in paths:
            logs, others = files_in(path) if path.is_dir() else ([path], [])
            self._unopened += others
            for file in logs:
                name = str(file.relative_to(path)) if path.is_dir() else file.name
                named[file.resolve()] = (printable(name), file)

        names = distinct(name for name, _ in named.values())
        return {name: file for name, (_, file) in zip(names, named.values(), strict=True)}

    def _read(self) -> None:
        """The runs of tools repeat the models' calls, so they count only where none of those was recorded."""
        executions = RequestStore()
        first_execution: LogPlace | None = None
        has_calls = False

        with progress_bar(0, "Reading", " requests", delay=2) as bar:
            for number, exchange in enumerate(self._reader):
                bar.update()
                is_execution = exchange.entry.is_execution
                if not self._keep(exchange, number, executions if is_execution else self._store):
                    continue
                if is_execution:
                    first_execution = first_execution or exchange.place
                    continue

                self.models[exchange.model] += 1
                self.lacks_tools |= exchange.offered is None
                has_calls |= bool(exchange.reply and exchange.reply.calls)

        if first_execution and has_calls:
            self._reader.omissions.skip(first_execution, "a tool's run, as the models' calls count", len(executions))
        elif first_execution:
            self._store = executions
            self.models = self._reader.unanswered or Counter(unknown=len(executions))
            self._counts_executions = self.lacks_tools = True

    def _keep(self, exchange: Exchange, number: int, store: RequestStore) -> bool:
        identity = str(exchange.entry.identity or "")
        is_new = store.add(_as_stored(exchange, number), identity if len(identity) >= _SHORTEST_IDENTITY else None)
        if not is_new:
            self._reader.omissions.skip(exchange.place, "a second copy of a record")
        return is_new


def _as_stored(exchange: Exchange, number: int) -> LoggedRequest:
    opening = _opening(exchange.said)
    trace = exchange.entry.trace
    reply = exchange.reply
    calls = reply.calls if reply else ()
    usage = reply.usage if reply else None
    return LoggedRequest(
        key=f"{exchange.place.file}:{exchange.place.line}",
        conversation=opening or (f"(trace {trace})" if trace else f"(request {number + 1})"),
        is_query=exchange.said == [opening] if opening else None,
        offered=exchange.offered,
        has_order=exchange.entry.has_order,
        called=tuple(call.name for call in calls),
        ending=reply.ending if reply else None,
        arguments=json.dumps([call.raw_arguments for call in calls]),
        input_tokens=_storable(usage.input_tokens) if usage else None,
        output_tokens=_storable(usage.output_tokens) if usage else None,
    )


def _storable(tokens: int) -> int | None:
    return tokens if 0 <= tokens < _MOST_TOKENS else None


def _opening(said: Sequence[str]) -> str:
    """The user's first words. Long ones are cut, and a digest still tells them apart."""
    opening = said[0] if said else ""
    if len(opening) <= _LONGEST_QUERY:
        return opening
    return f"{shorten(opening, _LONGEST_QUERY)} {digest(opening)[:8]}"
