"""Which queries are fit for a cluster."""

from collections import Counter
from collections.abc import Iterable, Sequence

from toolbench.catalogue.vocabulary import brand_words
from toolbench.core.text import words
from toolbench.formats.tools.endpoint import Endpoint

NEAR = 0.8  # the share of their words that two queries have in common (Jaccard)


class Sieve:
    """Collects up to `size` queries, and counts those that it turns away."""

    def __init__(self, members: Sequence[Endpoint], size: int, queries: Iterable[str] = ()) -> None:
        self.queries, self.rejected, self._size = list(queries), Counter[str](), size
        self._seen = [frozenset(words(query)) for query in self.queries]
        self._brands = brand_words(members)
        self._identifiers = {
            m.tool.name.casefold() for m in members if not m.tool.name.isalpha() and " " not in m.tool.name
        }

    @property
    def missing(self) -> int:
        return max(self._size - len(self.queries), 0)

    def names_a_provider(self, query: str) -> bool:
        return bool(self._brands & set(words(query))) or any(name in query.casefold() for name in self._identifiers)

    def offer(self, query: str, essence: frozenset[str] | None = None) -> None:
        """`essence` is what is compared with earlier queries, if not all its words."""
        if not self.missing:
            return
        whole = frozenset(words(query))
        essence = essence or whole
        if self.names_a_provider(query):
            self.rejected["naming a provider"] += 1
        elif whole in self._seen or any(len(essence & seen) >= NEAR * len(essence | seen) for seen in self._seen):
            self.rejected["near duplicates"] += 1
        else:
            self.queries.append(query)
            self._seen += {whole, essence}

    def summary(self) -> str:
        dropped = ", ".join(f"{number:,} {reason}" for reason, number in self.rejected.items())
        short = f" of the {self._size:,} wanted" if self.missing else ""
        return f"{len(self.queries):,}{short}" + (f" (left out: {dropped})" if dropped else "")
