"""duplicate_api_clusters.json: a list of clusters, each a list of endpoints. A cluster's number is its place."""

from collections.abc import Sequence
from pathlib import Path

from toolbench.catalogue.groups import Group
from toolbench.catalogue.stage_record import FORMAT, Definition, StageRecord
from toolbench.core.errors import InputError
from toolbench.core.files import read_json, validate
from toolbench.core.names import distinct
from toolbench.core.types import Json
from toolbench.formats.tools.endpoint import Endpoint, identified


class _Member(StageRecord):
    category: str = ""
    tool: str
    tool_desc: str | None = None
    api_name: str
    api_desc: str | None = None
    task: str | None = None
    verified: bool | None = None


def read_clusters(path: Path) -> list[Group]:
    return parse_clusters(read_json(path), path)


def parse_clusters(value: object, source: object) -> list[Group]:
    clusters = validate(list[list[_Member]], value, source)
    definitions = validate(list[list[Definition]], value, source)
    if not clusters:
        raise InputError(f"{source}: holds no clusters")
    for number, members in enumerate(clusters, 1):
        if len(members) < 2:
            raise InputError(f"{source}: cluster {number} has fewer than two endpoints")
    tasks = distinct(members[0].task or str(number) for number, members in enumerate(clusters, 1))
    return [_group(*parts) for parts in zip(tasks, clusters, definitions, strict=True)]


def _group(task: str, members: list[_Member], definitions: list[Json]) -> Group:
    endpoints = identified(
        Endpoint(
            member.tool, member.api_name, member.api_desc or "", definition, member.tool_desc or "", member.category
        )
        for member, definition in zip(members, definitions, strict=True)
    )
    marks = {member.verified for member in members}
    return Group(task, tuple(endpoints), False if False in marks else True if marks == {True} else None)


def clusters_to_json(groups: Sequence[Group]) -> list[list[Json]]:
    return [
        [
            {
                "category": member.category,
                "tool": member.provider,
                "tool_desc": member.provider_description,
                "api_name": member.name,
                "api_desc": member.description,
                **member.definition,
                "format": FORMAT,
                "task": None if group.task == str(number) else group.task,
                "verified": group.verified,
            }
            for member in group.members
        ]
        for number, group in enumerate(groups, 1)
    ]


def find_cluster(groups: Sequence[Group], key: str, source: object) -> int:
    """The index of the cluster with this task or number."""
    tasks = [group.task for group in groups]
    for names in (tasks, [str(number) for number in range(1, len(groups) + 1)]):
        if key in names:
            return names.index(key)
    raise InputError(f"{source}: there is no cluster '{key}'; the clusters are {', '.join(tasks)}")
