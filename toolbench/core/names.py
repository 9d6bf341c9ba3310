"""Names that are distinct, and tool names that every provider accepts."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import chain, count

from toolbench.core.digests import digest

MAX_LENGTH = 64
_SUFFIX_LENGTH = 4
_LEGAL = re.compile(rf"[A-Za-z_][A-Za-z0-9_-]{{0,{MAX_LENGTH - 1}}}")


def wire_names(named: Iterable[tuple[str, str]], any_script: bool = False) -> dict[str, str]:
    """Map (id, name) pairs to a distinct legal name for each id, whatever their order.

    A legal name that no other tool has is kept. Rivals for one name all get a suffix, so that none is favoured.
    With `any_script`, the letters, marks and digits of every script are legal.
    """
    return dict(_assign(frozenset(named), any_script))


def distinct(names: Iterable[str], mark: str = "#") -> list[str]:
    """The names in order, with a number after each that was used before."""
    listed = list(names)
    taken = set(listed)
    uses = Counter[str]()
    result = []
    for name in listed:
        uses[name] += 1
        if uses[name] == 1:
            result.append(name)
            continue
        while f"{name}{mark}{uses[name]}" in taken:
            uses[name] += 1
        result.append(f"{name}{mark}{uses[name]}")
    return result


@lru_cache(maxsize=1024)
def _assign(named: frozenset[tuple[str, str]], any_script: bool) -> dict[str, str]:
    holders = Counter(name for _, name in named)
    assigned = {key: name for key, name in named if holders[name] == 1 and _is_legal(name, any_script)}
    taken = set(assigned.values())

    stems = {key: _clean(name, any_script) for key, name in sorted(named) if key not in assigned}
    rivals = Counter(stems.values())
    for key, stem in stems.items():
        candidates = _suffixed(stem, key)
        if rivals[stem] == 1:
            candidates = chain([stem], candidates)
        name = next(name for name in candidates if name not in taken and _is_legal(name, any_script))
        assigned[key] = name
        taken.add(name)
    return assigned


def _suffixed(stem: str, key: str) -> Iterator[str]:
    start = stem[: MAX_LENGTH - _SUFFIX_LENGTH - 1] or "tool"
    for attempt in count():
        yield f"{start}_{digest(key, attempt)[:_SUFFIX_LENGTH]}"


def _is_legal(name: str, any_script: bool) -> bool:
    if any_script:
        name = "".join("a" if _is_of_another_script(char) else char for char in name)
    return bool(_LEGAL.fullmatch(name))


def _is_of_another_script(char: str) -> bool:
    return not char.isascii() and unicodedata.category(char).startswith(("L", "M", "Nd"))


def _clean(name: str, any_script: bool) -> str:
    if not any_script:
        decomposed = unicodedata.normalize("NFKD", name)
        name = "".join(char for char in decomposed if not unicodedata.combining(char))

    kept = "".join(char if _is_legal(f"a{char}", any_script) else " " for char in name)
    stem = "_".join(kept.split()).strip("_")
    return f"_{stem}" if re.match(r"[0-9-]", stem) else stem
