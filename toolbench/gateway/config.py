"""A gateway file, read and checked as far as it can be without its servers."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from toolbench.balance.call_log import CallLog
from toolbench.balance.counts import Counts, is_url
from toolbench.balance.routing import Route
from toolbench.balance.translation import Translation, plain_schema
from toolbench.core.errors import InputError
from toolbench.core.files import validate
from toolbench.core.types import Json
from toolbench.formats.gateway_file import FORMAT, GatewayFile, GroupEntry, MemberEntry, serves
from toolbench.formats.tool_schema import list_at, map_at
from toolbench.formats.tools.client_entry import ConfiguredServer, read_entry
from toolbench.formats.tools.client_file import ClientFile, read_settings
from toolbench.formats.tools.mcp_settings import with_variables_filled

# Seconds without an answer or a sign of progress. A call that can go to a sibling is given up sooner.
TIMEOUT_WITH_RETRY = 20.0
TIMEOUT = 300.0


@dataclass(frozen=True)
class GroupMember:
    server: str
    tool: str
    translation: Translation  # without the live schema


@dataclass(frozen=True)
class GroupConfig:
    route: Route
    entry: GroupEntry
    members: dict[str, GroupMember]  # by SERVER/TOOL, without those of disabled servers

    @property
    def timeout(self) -> float:
        return self.entry.timeout or (TIMEOUT_WITH_RETRY if self.entry.retry else TIMEOUT)

    def misfit(self, translation: Translation) -> str | None:
        parameters = self.entry.parameters
        return translation.misfit(map_at(parameters, "properties"), list_at(parameters, "required"))

    def live_translation(self, member: GroupMember, tool: Json) -> Translation:
        return replace(member.translation, schema=plain_schema(map_at(tool, "inputSchema")))


@dataclass(frozen=True)
class GatewayConfig:
    path: Path
    servers: dict[str, ConfiguredServer]
    groups: dict[str, GroupConfig]
    notes: list[str]


def load_config(path: Path, counts: str | None = None, log: Path | None = None) -> GatewayConfig:
    """`counts` and `log` stand in for the file's own."""
    written = read_settings(path)
    file = _validated(written, path)
    notes: list[str] = []
    servers = _servers(ClientFile(written, path), notes)
    store = _counts(counts, file, path)
    call_log = CallLog(log or log_path(path, file))

    groups = {}
    for name, entry in file.groups.items():
        place = f"{path}: groups.{name}"
        members = _members(entry, file.servers, servers, place)
        weights = {member.tool: member.weight for member in entry.members if member.tool in members}
        if not any(weights.values()):
            raise InputError(f"{place}: needs a member with a weight above zero, whose server is not disabled")

        group = GroupConfig(Route(name, weights, entry.retry, store, log=call_log), entry, members)
        for reference, member in members.items():
            if problem := group.misfit(member.translation):
                raise InputError(f"{place}: {reference} {problem}")
        groups[name] = group
        notes += [f"{place} is still marked unsure: {doubt}" for doubt in entry.doubts]
    return GatewayConfig(path, servers, groups, notes)


def log_path(path: Path, file: GatewayFile | None = None) -> Path:
    """Paths in the file start from its folder, since a client starts the gateway in a folder of its own."""
    written = with_variables_filled(file.log, f"{path}: log") if file and file.log else f"{path.stem}.log.jsonl"
    return path.parent / Path(written).expanduser()


def _validated(written: Any, path: Path) -> GatewayFile:
    if not isinstance(written, dict) or "groups" not in written:
        raise InputError(f"{path}: not a gateway file, which has mcpServers and groups; toolbias merge drafts one")
    if written.get("format", FORMAT) != FORMAT:
        raise InputError(f"{path}: gateway format {written['format']!r} is unknown; this toolbias reads {FORMAT}")
    return validate(GatewayFile, written, path)


def _servers(file: ClientFile, notes: list[str]) -> dict[str, ConfiguredServer]:
    servers = {}
    for name in file.entries:
        server = read_entry(file, name, notes)
        if not server:
            continue
        if not (server.entry.command or server.entry.url):
            raise InputError(f"{file.origin(name)}: needs a command or a url")
        if serves(server.entry.args, file.path):
            raise InputError(f"{file.origin(name)}: is this gateway itself")
        servers[name] = server
    if not servers:
        raise InputError(f"{file.path}: mcpServers has no server to start")
    return servers


def _counts(given: str | None, file: GatewayFile, path: Path) -> Counts:
    if given:
        return Counts(given)
    place = with_variables_filled(file.counts, f"{path}: counts") if file.counts else f"{path.stem}.counts.db"
    try:
        return Counts(place if is_url(place) else path.parent / Path(place).expanduser())
    except InputError as error:
        raise InputError(f"{path}: ", *error.parts) from error


def _members(group: GroupEntry, named: Collection[str], started: Collection[str], place: str) -> dict[str, GroupMember]:
    members = {}
    for entry in group.members:
        found = entry.server_and_name(named)
        if not found:
            raise InputError(f"{place}: {entry.tool} should be SERVER/TOOL, with a server of {', '.join(named)}")
        if entry.tool in members:
            raise InputError(f"{place}: {entry.tool} is listed twice")

        server, tool = found
        if server in started:
            members[entry.tool] = GroupMember(server, tool, _translation(entry, f"{place}: {entry.tool}"))
    return members


def _translation(entry: MemberEntry, origin: str) -> Translation:
    return Translation(entry.arguments, entry.values, with_variables_filled(entry.fixed, origin), entry.joined)
