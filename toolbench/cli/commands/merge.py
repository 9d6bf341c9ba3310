"""toolbias merge"""

import json
import sys
from collections.abc import Sequence
from pathlib import Path

from toolbench.bias.clusters import ClusterSet
from toolbench.catalogue.merging.draft import DraftedGroup, draft_group, server_of
from toolbench.catalogue.merging.servers import HintedCatalogue, server_entries, variables_in
from toolbench.catalogue.merging.writing import write_gateway_file
from toolbench.catalogue.overlap import named_groups
from toolbench.cli.audit_inputs import read_inputs
from toolbench.cli.flags.given import refuse_given
from toolbench.cli.flags.model import EmbedderFlags
from toolbench.cli.flags.tools import Repeated, ToolFlags
from toolbench.cli.flags.values import Paths, PositiveFraction, Switch
from toolbench.cli.groups import proposed_groups
from toolbench.cli.shell import say
from toolbench.core.errors import InputError
from toolbench.core.notes import labelled
from toolbench.core.text import count
from toolbench.core.types import Json
from toolbench.formats.gateway_file import serves
from toolbench.formats.tool_schema import list_at

_PROPOSED = "these were grouped by their wording alone; remove any member that does another job"


def merge(
    *files: Path,
    out: Path = Path("gateway.yaml"),
    mcp: Repeated = (),
    start_servers: Switch = False,
    group: Repeated = (),
    min_similarity: PositiveFraction | None = None,
    definitions: Paths = (),
    embedder_flags: EmbedderFlags = EmbedderFlags(),
) -> None:
    """Draft a gateway file for toolbias serve: one neutral tool for each group of equivalents.

    Parameters
    ----------
    files
        A client's mcpServers file, tool files, or a benchmark, as for toolbias audit.
    out
        The gateway file, as YAML or JSON. If it has been edited it is kept, and the draft goes beside it.
    mcp
        A live MCP server: its URL, or the command line that starts it. May be repeated.
    start_servers
        Start or contact the servers in a client's mcpServers file. No tool is ever called.
    group
        NAME=TOOL,TOOL,... or TOOL,TOOL,...: equivalent tools, in place of the proposed groups. May be repeated.
    min_similarity
        How alike tools must be to be proposed as a group. 0.6 if not given.
    definitions
        ToolBench query files or a tool tree, which give the parameters of a cluster file's endpoints.
    """
    if not (files or mcp):
        raise InputError("name a client's mcpServers file, tool files or a benchmark, or give --mcp")
    if out.is_dir():
        raise InputError(f"--out {out}: is a folder; name the gateway file")
    flags = ToolFlags(mcp=mcp, start_servers=start_servers, group=group, min_similarity=min_similarity)
    flags.refuse_idle()

    catalogue = HintedCatalogue()
    inputs = read_inputs(files, definitions, flags, embedder_flags, "second", into=catalogue)
    if isinstance(inputs, ClusterSet):
        drafts = [draft_group(cluster.tools, cluster.id) for cluster in inputs.clusters]
        servers = {}
    else:
        drafts = _drafts(catalogue, flags, embedder_flags)
        servers = server_entries(files, mcp, catalogue)

    if not drafts:
        raise InputError("no group was found, so no gateway file was written")
    for name, entry in servers.items():
        if serves(list_at(entry, "args"), out):
            raise InputError(f"server '{name}' is the gateway of {out} itself; edit that file, or choose another --out")

    written = write_gateway_file(out, drafts, servers)
    _show(drafts)
    if mcp:
        say("A command from --mcp had all of this environment. Give it what it needs under `env` in the file.")
    _show_next_steps(out, written, drafts, servers)


def _drafts(catalogue: HintedCatalogue, flags: ToolFlags, embedder_flags: EmbedderFlags) -> list[DraftedGroup]:
    endpoints = catalogue.endpoints
    say(f"Read {count(len(endpoints), 'tool')}.")
    for note in catalogue.notes:
        say(labelled(note))

    groups = named_groups(endpoints, flags.group)
    if groups:
        refuse_given("has no effect: the groups are named", embedder_flags)
    groups = groups or proposed_groups(endpoints, embedder_flags.load, flags.min_similarity)

    drafts = []
    for group in groups:
        hints = {member.id: catalogue.hints_of(member) for member in group.members}
        draft = draft_group([member.tool for member in group.members], group.task, hints)
        if group.verified is False:
            draft.entry.unsure = [_PROPOSED, *draft.entry.unsure]
        drafts.append(draft)
    return drafts


def _show(drafts: Sequence[DraftedGroup]) -> None:
    for draft in drafts:
        entry = draft.entry
        say(f"{draft.name}({', '.join(entry.parameters['properties'])}): {entry.description}")
        for member in entry.members:
            left_out = f" (not offered: {', '.join(member.left_out)})" if member.left_out else ""
            say(f"  {member.tool}{left_out}")
        if not entry.retry:
            say("  No failover after an error: not every member says that a repeat is safe. If it is, set retry: true.")
        for doubt in entry.doubts:
            say(f"  Unsure: {doubt}.")


def _show_next_steps(out: Path, written: Path, drafts: Sequence[DraftedGroup], servers: Json) -> None:
    say(f"Wrote {out}." if written == out else f"{out} is not an unedited draft, so it is kept. Wrote {written}.")
    if any(entry.get("env") or entry.get("headers") for entry in servers.values()):
        say("It has a copy of your servers' settings, with any keys that were written in them.")

    unknown = dict.fromkeys(server_of(tool) for draft in drafts for tool in draft.members)
    if lacking := [server for server in unknown if server not in servers]:
        say(f"Under mcpServers, give a command or a url for: {', '.join(lacking)}.")

    entry: Json = {"command": sys.executable, "args": ["-m", "toolbench.cli", "serve", str(out.resolve())]}
    fixed = [member.fixed for draft in drafts for member in draft.entry.members]
    if variables := variables_in([servers, fixed]):  # a client passes on little of its own environment
        entry["env"] = variables
    say("In your client's file, put this in place of those servers:")
    print(json.dumps({"mcpServers": {"toolbias": entry}}, indent=2))
