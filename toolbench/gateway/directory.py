"""What passes through: everything that is in no group, and which server each thing belongs to."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

from toolbench.core.names import distinct
from toolbench.core.types import Json
from toolbench.gateway.lists import LIST_KINDS, PROMPTS, RESOURCES, TEMPLATES, TOOLS, ListKind
from toolbench.gateway.relay import is_up
from toolbench.gateway.upstream import Upstream


class Owned(NamedTuple):
    upstream: Upstream
    item: Json  # as its server lists it


class Directory:
    """Names follow the lists as they were last seen, so a server's death does not rename another's tools."""

    def __init__(
        self, upstreams: Sequence[Upstream], group_names: Collection[str], members: Collection[tuple[str, str]]
    ) -> None:
        self._upstreams = upstreams
        self.owners: dict[ListKind, dict[str, Owned]] = {}
        for kind in LIST_KINDS:
            found = [Owned(upstream, item) for upstream in upstreams for item in upstream.lists[kind].values()]
            if kind is TOOLS:
                found = [owned for owned in found if (owned.upstream.name, owned.item["name"]) not in members]
                self.owners[kind] = _by_name(found, group_names)
            elif kind is PROMPTS:
                self.owners[kind] = _by_name(found, ())
            else:
                self.owners[kind] = _by_address(found, kind.id_key)

        self.listed = {kind: self._of_live_servers(kind) for kind in LIST_KINDS}

    def may_hold(self, uri: str) -> list[Upstream]:
        """The server that lists it, or else all that have resources, led by those with a template that begins alike."""
        exact = self.owners[RESOURCES].get(uri) or self.owners[TEMPLATES].get(uri)
        if exact:
            return [exact.upstream]

        def shared_start(upstream: Upstream) -> int:
            starts = [template.partition("{")[0] for template in upstream.lists[TEMPLATES]]
            return max((len(start) for start in starts if uri.startswith(start)), default=-1)

        holders = [each for each in self._upstreams if each.link and RESOURCES.capability in each.link.capabilities]
        with_template = [upstream for upstream in holders if shared_start(upstream) >= 0]
        return sorted(with_template or holders, key=shared_start, reverse=True)

    def _of_live_servers(self, kind: ListKind) -> list[Json]:
        owners = self.owners[kind]
        return [owned.item | {kind.id_key: key} for key, owned in owners.items() if is_up(owned.upstream)]


def _by_name(found: Sequence[Owned], taken: Collection[str]) -> dict[str, Owned]:
    """Only a name that collides gets its server's as a prefix."""
    uses = Counter([*taken, *(owned.item["name"] for owned in found)])
    names = []
    for upstream, item in found:
        prefix = re.sub(r"[^A-Za-z0-9_-]", "_", upstream.name)
        names.append(item["name"] if uses[item["name"]] == 1 else f"{prefix}_{item['name']}")
    return dict(zip(distinct([*taken, *names], "_")[len(taken) :], found, strict=True))


def _by_address(found: Sequence[Owned], key: str) -> dict[str, Owned]:
    """Results refer to addresses, so they cannot be renamed. Where servers share one, the first that is up wins."""
    owners: dict[str, Owned] = {}
    for owned in found:
        holder = owners.get(owned.item[key])
        if holder is None or not is_up(holder.upstream):
            owners[owned.item[key]] = owned
    return owners
