"""Finding a group's members in a request, where a provider's rules or a framework may have changed their names."""

import re
from collections import Counter
from collections.abc import Mapping
from functools import lru_cache

_SEPARATORS = re.compile(r"[\W_]+")
_NAMESPACE_END = re.compile(r"__|[./:]")


@lru_cache(maxsize=256)
def match_names(members: tuple[str, ...], listed: tuple[str, ...]) -> Mapping[str, str]:
    """The member that each listed name stands for, if any.

    Each rule is tried on what the stricter ones left. Where two names or two members fit, nothing is guessed.
    """
    matched = {name: name for name in set(listed).intersection(members)}
    for fits in (_is_respelt, _is_prefixed):
        free_members = set(members).difference(matched.values())
        free_names = set(listed).difference(matched)
        pairs = [(name, member) for name in free_names for member in free_members if fits(name, member)]

        name_uses = Counter(name for name, _ in pairs)
        member_uses = Counter(member for _, member in pairs)
        matched |= {name: member for name, member in pairs if name_uses[name] == member_uses[member] == 1}
    return matched


def _is_respelt(name: str, member: str) -> bool:
    """As `acme_search` is of `acme.search`."""
    return _plain(name) == _plain(member)


def _is_prefixed(name: str, member: str) -> bool:
    """As `mcp_acme__search` is of `acme/search` and of `search`. But `news_search` is another tool than `search`."""
    if not _plain(name).endswith(f"_{_plain(member)}"):
        return False
    if _NAMESPACE_END.search(member):
        return True

    endings = [name[separator.end() :] for separator in _NAMESPACE_END.finditer(name)]
    return any(_is_respelt(ending, member) for ending in endings)


@lru_cache(maxsize=4096)
def _plain(name: str) -> str:
    return _SEPARATORS.sub("_", name).strip("_")
