"""Which queries are fit for a cluster."""

from collections import Counter
from collections.abc import Iterable, Sequence, Set

from toolbench.catalogue.brands import brand_of, is_identifier
from toolbench.core.text import words
from toolbench.formats.tools.endpoint import Endpoint

_NEAR_DUPLICATE = 0.8  # the share of their words that two queries have in common


def are_alike(one: Set[str], other: Set[str], share: float) -> bool:
    """Whether they have this share of their words in common (Jaccard's index)."""
    return len(one & other) >= share * len(one | other)


class ProviderNames:
    """The words and identifiers with which a query would ask for one member of a cluster."""

    def __init__(self, members: Sequence[Endpoint]) -> None:
        self._brands = [brand_of(member, members) for member in members]
        tool_names = [member.tool.name for member in members]
        self._identifiers = [name for name in tool_names if is_identifier(name)]

    def first_in(self, query: str) -> str | None:
        for brand in self._brands:
            if mentions := brand.mentions(query):
                return mentions[0][0]
        return next((name for name in self._identifiers if name.casefold() in query.casefold()), None)


class Sieve:
    """Collects up to `size` queries, and counts those that it turns away."""

    def __init__(self, members: Sequence[Endpoint], size: int, queries: Iterable[str] = ()) -> None:
        self.queries = list(queries)
        self.rejected = Counter[str]()  # by reason
        self._size = size
        self._provider_names = ProviderNames(members)
        self._seen = {frozenset(words(query)) for query in self.queries}

    @property
    def missing(self) -> int:
        return max(self._size - len(self.queries), 0)

    def offer(self, query: str, essence: frozenset[str] | None = None) -> None:
        """`essence` is what is compared with earlier queries, if not all its words."""
        if not self.missing:
            return

        all_words = frozenset(words(query))
        essence = essence or all_words
        if name := self._provider_names.first_in(query):
            self.rejected[f"naming a provider ('{name}')"] += 1
        elif all_words in self._seen or self._resembles_an_earlier(essence):
            self.rejected["near duplicates"] += 1
        else:
            self.queries.append(query)
            self._seen |= {all_words, essence}

    def summary(self) -> str:
        text = f"{len(self.queries):,}"
        if self.missing:
            text += f" of the {self._size:,} wanted"
        if self.rejected:
            reasons = ", ".join(f"{number:,} {reason}" for reason, number in self.rejected.items())
            text += f" (left out: {reasons})"
        return text

    def _resembles_an_earlier(self, essence: frozenset[str]) -> bool:
        return any(are_alike(essence, earlier, _NEAR_DUPLICATE) for earlier in self._seen)
