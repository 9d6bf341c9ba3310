"""A recipe is a digest of all that decides the benchmark of a user's tools. It names and guards their folder."""

from collections.abc import Sequence
from pathlib import Path

from toolbench.bias.clusters import ClusterSet
from toolbench.cli.defaults import RUNS
from toolbench.core.digests import digest
from toolbench.core.errors import flag
from toolbench.core.files import read_json
from toolbench.core.notes import as_warning
from toolbench.core.types import Json
from toolbench.formats.tools.endpoint import Endpoint
from toolbench.formats.tools.tool_files import Catalogue

RECIPE_FORMAT = 2  # the first named no file for its folder, and digested each tool with all that it refers to

_LENGTH = 12


def named_endpoints(catalogue: Catalogue, groups: Sequence[str]) -> list[Endpoint]:
    """With the ids that the first release gave them, if `groups` use any of those."""
    endpoints = catalogue.endpoints
    released = catalogue.released_endpoints
    former_ids = {endpoint.id for endpoint in released} - {endpoint.id for endpoint in endpoints}
    used = {key.strip() for group in groups for key in group.rpartition("=")[2].split(",")}
    return released if used & former_ids else endpoints


def recipe_for(catalogue: Catalogue, endpoints: list[Endpoint], settings: Sequence[object], out: Path | None) -> str:
    """That of the first release if a folder was made by it, and otherwise today's."""
    folders = [out] if out else list(RUNS.glob("tools-*"))
    older = {_older_digest(folder) for folder in folders} - {None}
    if older:
        tools = [vars(endpoint.tool) for endpoint in catalogue.as_first_read]
        recipe = digest(tools, *settings)[:_LENGTH]
        if recipe in older:
            return recipe

    outlines = [vars(endpoint.outline) for endpoint in endpoints]
    shared = sorted({endpoint.referred.schemas.digest for endpoint in endpoints if endpoint.referred})
    return digest(outlines, *settings, *shared)[:_LENGTH]


def misread_warnings(saved: Json, benchmark: ClusterSet, catalogue: Catalogue) -> list[str]:
    """A folder of the first release resumes as it was made, even where that release passed over part of a tool."""
    if "recipe_format" in saved:
        return []

    whole = {endpoint.id: endpoint.outline for endpoint in catalogue.released_endpoints}
    partial = {each.id: each.outline for each in catalogue.as_first_read if each.outline != whole.get(each.id)}
    misread = [tool.id for tool in benchmark.tools if tool == partial.get(tool.id)]
    if not misread:
        return []

    return [
        as_warning(
            f"This folder was made without the description or parameters of {', '.join(misread)}, and resumes that "
            f"way. To audit them whole, give a new {flag('out')}."
        )
    ]


def _older_digest(folder: Path) -> str | None:
    """The recipe that made the folder's benchmark, unless it is of today's format."""
    path = folder / "benchmark.json"
    saved = read_json(path) if path.is_file() else None
    if not isinstance(saved, dict) or "recipe_format" in saved:
        return None
    return str(saved.get("made_from"))
