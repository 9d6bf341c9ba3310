"""What the files of an audit are: a benchmark, or tools to make one from."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from toolbench.bias.bundled import Edition, bundled_benchmark
from toolbench.bias.clusters import ClusterSet
from toolbench.bias.loading import FileKind, ParsedFile, combine, parse_file
from toolbench.bias.refresh import refreshed
from toolbench.cli.flags.given import refuse_given
from toolbench.cli.flags.model import EmbedderFlags
from toolbench.cli.flags.tools import ToolFlags
from toolbench.cli.shell import complain
from toolbench.core.errors import InputError
from toolbench.core.files import distinct_paths, read_data
from toolbench.formats.tools.client_file import ClientFile, is_client_file
from toolbench.formats.tools.mcp_servers import add_configured, add_server
from toolbench.formats.tools.tool_files import Catalogue, read_definitions


def read_inputs(
    paths: Sequence[Path],
    definitions: Sequence[Path],
    flags: ToolFlags,
    embedder_flags: EmbedderFlags,
    edition: Edition,
    into: Catalogue | None = None,
) -> ClusterSet | Catalogue:
    """A caller that collects the tools `into` its own catalogue gets no benchmark with fresh definitions."""
    files = [_parsed(path) for path in distinct_paths(paths)]
    path_by_kind = {file.kind: file.path for file in files}
    has_cluster_file = "clusters" in path_by_kind
    is_saved_benchmark = path_by_kind.keys() == {"benchmark"}
    if is_saved_benchmark and (definitions or flags.mcp) and into is None:
        return _with_fresh_definitions(files, definitions, flags, embedder_flags)
    if definitions and not has_cluster_file:
        uses = "a cluster file" if into else "a cluster file or a saved benchmark"
        raise InputError(f"--definitions is for {uses}, and none was given alone")

    if "tools" in path_by_kind or flags.mcp:
        _refuse_mixture(path_by_kind)
        return _catalogue(files, flags, into or Catalogue())

    allowed = ["queries"] if has_cluster_file else []
    refuse_given("is for tool files, not for a benchmark", flags, embedder_flags, but=allowed)
    if flags.queries:
        files.append(_cluster_queries(flags.queries))

    if not files:
        return bundled_benchmark(edition)
    return combine(files, read_definitions(definitions, complain))


def read_benchmark(paths: Sequence[Path], definitions: Sequence[Path], edition: Edition = "second") -> ClusterSet:
    """`edition` is that of the bundled benchmark, which stands in if there are no paths."""
    found = read_inputs(paths, definitions, ToolFlags(), EmbedderFlags(), edition)
    if isinstance(found, Catalogue):
        raise InputError(f"{paths[0]} holds tools, not a benchmark; toolbias audit saves one as benchmark.json")
    return found


def _with_fresh_definitions(
    files: Sequence[ParsedFile], definitions: Sequence[Path], flags: ToolFlags, embedder_flags: EmbedderFlags
) -> ClusterSet:
    reason = "has no effect: a saved benchmark keeps its groups and queries"
    refuse_given(reason, flags, embedder_flags, but=["mcp", "start_servers"])
    saved = combine(files)

    sources = [_parsed(path) for path in distinct_paths(definitions)]
    catalogue = _catalogue(sources, flags, Catalogue())
    return refreshed(saved, catalogue, ", ".join(str(file.path) for file in files))


def _parsed(path: Path) -> ParsedFile:
    """A folder has no value, and counts as tools."""
    return ParsedFile(path, None) if path.is_dir() else parse_file(path)


def _cluster_queries(path: Path) -> ParsedFile:
    file = ParsedFile(path, read_data(path))
    if file.kind != "queries":
        raise InputError(f"{path}: the queries of a cluster file are a list of cluster_id and queries")
    return file


def _refuse_mixture(path_by_kind: Mapping[FileKind, Path]) -> None:
    tools = path_by_kind.get("tools", "--mcp")
    for kind, path in path_by_kind.items():
        if kind != "tools":
            mixture = f"{path} is part of a benchmark and {tools} is not, so they cannot be audited together"
            can_refresh = kind == "benchmark" and "tools" in path_by_kind
            advice = f". To take fresh definitions from it, give --definitions {tools}" if can_refresh else ""
            raise InputError(mixture + advice)


def _catalogue(files: Sequence[ParsedFile], flags: ToolFlags, catalogue: Catalogue) -> Catalogue:
    if flags.start_servers and not any(is_client_file(file.value) for file in files):
        raise InputError("--start-servers is for a client's mcpServers file, and none was given")

    for file in files:
        _add_file(catalogue, file, flags.start_servers)
    for address in flags.mcp:
        add_server(catalogue, address, source="--mcp")

    if catalogue.unreadable:  # an audit that lacked a rival would mislead
        raise InputError(catalogue.unreadable[0])
    if not catalogue.endpoints:
        raise InputError(f"no tools were found: {' '.join(catalogue.notes)}")
    return catalogue


def _add_file(catalogue: Catalogue, file: ParsedFile, start_servers: bool) -> None:
    if file.path.is_dir():
        catalogue.read(file.path)
        return
    if not is_client_file(file.value):
        catalogue.add_file(file.value, file.path)
        return

    client = ClientFile(file.value, file.path)
    if not start_servers:
        raise InputError(
            f"{file.path} configures MCP servers ({', '.join(client.entries)}). "
            "Add --start-servers to run its commands and list their tools"
        )
    add_configured(catalogue, client)
