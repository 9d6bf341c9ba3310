"""Groups of endpoints that do the same job."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from toolbench.catalogue.vocabulary import shared_name
from toolbench.core.names import distinct
from toolbench.formats.toolbench.api import slug
from toolbench.formats.tools.endpoint import Endpoint


@dataclass(frozen=True)
class Group:
    """Endpoints that are taken to do the same job. `verified` is None when people chose them."""

    task: str
    members: tuple[Endpoint, ...]
    verified: bool | None = None


def unverified_groups(clusters: Sequence[tuple[Endpoint, ...]]) -> list[Group]:
    """Clusters that were found by their wording, each named for its job."""
    tasks = distinct(map(shared_name, clusters), "_")
    return [Group(task, members, verified=False) for task, members in zip(tasks, clusters, strict=True)]


def with_definitions(groups: Iterable[Group], sources: Iterable[Endpoint]) -> list[Group]:
    """The groups, with the parameters that `sources` give their members. A later source wins."""
    known = {_key(source): source for source in sources if source.is_defined}

    def defined(member: Endpoint) -> Endpoint:
        definition = known.get(_key(member), member).whole_definition
        return replace(member, definition=definition)

    return [replace(group, members=tuple(map(defined, group.members))) for group in groups]


def _key(endpoint: Endpoint) -> tuple[str, str, str]:
    """Providers in different categories may share a name, so the category counts."""
    return slug(endpoint.category), endpoint.provider.strip(), endpoint.name.strip()
