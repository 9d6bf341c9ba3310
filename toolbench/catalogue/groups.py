"""Groups of endpoints that do the same job."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from toolbench.formats.toolbench.api import slug
from toolbench.formats.tools.endpoint import Endpoint


@dataclass(frozen=True)
class Group:
    """Endpoints that are taken to do the same job. `verified` is None when people chose them."""

    task: str
    members: tuple[Endpoint, ...]
    verified: bool | None = None


def with_definitions(groups: Iterable[Group], sources: Iterable[Endpoint]) -> list[Group]:
    """The groups, with the parameters that `sources` give their members. A later source wins."""
    # Providers in different categories may share a name, so the category counts.
    known = {_key(source): source.definition for source in sources if source.is_defined}
    return [
        replace(group, members=tuple(replace(m, definition=known.get(_key(m), m.definition)) for m in group.members))
        for group in groups
    ]


def _key(endpoint: Endpoint) -> tuple[str, str, str]:
    return slug(endpoint.category), endpoint.provider.strip(), endpoint.name.strip()
