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


class _ClusterMember(StageRecord):
    category: str = ""
    tool: str
    tool_desc: str | None = None
    api_name: str
    api_desc: str | None = None
    task: str | None = None
    verified: bool | None = None

    def endpoint(self, definition: Json) -> Endpoint:
        return Endpoint(
            provider=self.tool,
            name=self.api_name,
            description=self.api_desc or "",
            definition=definition,
            provider_description=self.tool_desc or "",
            category=self.category,
        )


def read_clusters(path: Path) -> list[Group]:
    return parse_clusters(read_json(path), path)


def parse_clusters(value: object, source: object) -> list[Group]:
    clusters = validate(list[list[_ClusterMember]], value, source)
    definitions = validate(list[list[Definition]], value, source)
    if not clusters:
        raise InputError(f"{source}: holds no clusters")

    tasks = []
    for number, members in enumerate(clusters, 1):
        if len(members) < 2:
            raise InputError(f"{source}: cluster {number} has fewer than two endpoints")
        tasks.append(members[0].task or str(number))
    return list(map(_group, distinct(tasks), clusters, definitions))


def _group(task: str, members: Sequence[_ClusterMember], definitions: Sequence[Json]) -> Group:
    endpoints = [member.endpoint(definition) for member, definition in zip(members, definitions, strict=True)]
    return Group(task, tuple(identified(endpoints)), _is_verified(members))


def _is_verified(members: Sequence[_ClusterMember]) -> bool | None:
    """The file marks each member. One that is unverified makes its cluster so."""
    marks = {member.verified for member in members}
    if False in marks:
        return False
    return None if None in marks else True


def clusters_to_json(groups: Sequence[Group]) -> list[list[Json]]:
    clusters = []
    for number, group in enumerate(groups, 1):
        task = None if group.task == str(number) else group.task
        clusters.append([_member_to_json(member, task, group.verified) for member in group.members])
    return clusters


def _member_to_json(member: Endpoint, task: str | None, verified: bool | None) -> Json:
    return {
        "category": member.category,
        "tool": member.provider,
        "tool_desc": member.provider_description,
        "api_name": member.name,
        "api_desc": member.description,
        **member.whole_definition,
        "format": FORMAT,
        "task": task,
        "verified": verified,
    }


def find_cluster(groups: Sequence[Group], key: str, source: object) -> int:
    """The index of the cluster with this task or number."""
    tasks = [group.task for group in groups]
    if key in tasks:
        return tasks.index(key)

    numbers = [str(number) for number in range(1, len(groups) + 1)]
    if key in numbers:
        return numbers.index(key)
    raise InputError(f"{source}: there is no cluster '{key}'; the clusters are {', '.join(tasks)}")
