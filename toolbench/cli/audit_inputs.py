"""What the files of an audit are: a benchmark, or tools to make one from."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from toolbench.bias import load_benchmark
from toolbench.bias.clusters import ClusterSet
from toolbench.bias.loading import combine, kind_of
from toolbench.cli.flags.given import refuse_given
from toolbench.cli.flags.model import EmbedderFlags
from toolbench.cli.flags.tools import ToolFlags
from toolbench.cli.shell import complain
from toolbench.core.errors import InputError
from toolbench.core.files import distinct_paths, read_data
from toolbench.formats.tools.mcp_servers import add_configured, add_server, configured_servers
from toolbench.formats.tools.tool_files import Catalogue, read_catalogue


def read_inputs(
    paths: Sequence[Path], definitions: Sequence[Path], flags: ToolFlags, embedder_flags: EmbedderFlags
) -> ClusterSet | Catalogue:
    files = [(path, None if path.is_dir() else read_data(path)) for path in distinct_paths(paths)]
    kinds = {kind_of(value): path for path, value in files}
    if definitions and "clusters" not in kinds:
        raise InputError("--definitions is for a cluster file, and none was given")
    if "tools" in kinds or flags.mcp:
        if mixed := [path for kind, path in kinds.items() if kind != "tools"]:
            tools = kinds.get("tools", "--mcp")
            raise InputError(
                f"{mixed[0]} is part of a benchmark and {tools} is not, so they cannot be audited together"
            )
        return _catalogue(files, flags)

    has_queries = "clusters" in kinds and flags.queries
    refuse_given("is for tool files, not for a benchmark", flags, embedder_flags, but=["queries"] * bool(has_queries))
    if flags.queries:
        if kind_of(value := read_data(flags.queries)) != "queries":
            raise InputError(f"{flags.queries}: the queries of a cluster file are a list of cluster_id and queries")
        files.append((flags.queries, value))
    return combine(files, read_catalogue(definitions, complain).endpoints) if files else load_benchmark()


def read_benchmark(paths: Sequence[Path], definitions: Sequence[Path]) -> ClusterSet:
    found = read_inputs(paths, definitions, ToolFlags(), EmbedderFlags())
    if isinstance(found, Catalogue):
        raise InputError(f"{paths[0]} holds tools, not a benchmark; toolbias audit saves one as benchmark.json")
    return found


def _catalogue(files: Sequence[tuple[Path, Any]], flags: ToolFlags) -> Catalogue:
    catalogue = Catalogue()
    if flags.start_servers and not any(configured_servers(value) for _, value in files):
        raise InputError("--start-servers is for a client's mcpServers file, and none was given")
    for path, value in files:
        if servers := configured_servers(value):
            if not flags.start_servers:
                raise InputError(
                    f"{path} configures MCP servers ({', '.join(servers)}). "
                    "Add --start-servers to run its commands and list their tools"
                )
            add_configured(catalogue, servers, path)
        elif path.is_dir():
            catalogue.read(path)
        else:
            catalogue.add(value, path, path.stem)
    for address in flags.mcp:
        add_server(catalogue, address)
    if catalogue.unreadable:  # an audit that lacked a rival would mislead
        raise InputError(catalogue.unreadable[0])
    if not catalogue.endpoints:
        raise InputError(f"no tools were found: {' '.join(catalogue.notes)}")
    return catalogue
