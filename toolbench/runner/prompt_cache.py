"""Which requests to mark for a provider's prompt cache. A mark that is never read costs more than none."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

from toolbench.core.digests import digest
from toolbench.core.types import Case
from toolbench.models.base import Model
from toolbench.models.hosted.providers import MarkedCache
from toolbench.runner.options import RunOptions

_REQUESTS_A_LIFETIME = 30  # that one connection makes in the five minutes of an entry, at ten seconds each
_BATCH_HITS = 0.3  # the low end of what Anthropic reports for batches


class PromptCache:
    """It remembers what it was shown, since a run that is asked in short steps has each prefix once in a step."""

    def __init__(self, model: Model, options: RunOptions) -> None:
        self._rates: MarkedCache | None = getattr(model, "marked_cache", None)
        self._options = options
        self._places = defaultdict[str, list[int]](list)  # of each prefix, in the order of asking
        self._seen = 0

    def marked(self, cases: Sequence[Case]) -> Sequence[Case]:
        """The same cases, marked where the reads of their prefix are likely to pay for its writes."""
        if not self._rates:
            return cases

        prefixes = [_prefix(case) for case in cases]
        for place, prefix in enumerate(prefixes, self._seen):
            self._places[prefix].append(place)
        self._seen += len(cases)

        pays = {prefix: self._pays(self._places[prefix], self._rates) for prefix in set(prefixes)}
        return [replace(case, cache_prefix=pays[prefix]) for case, prefix in zip(cases, prefixes, strict=True)]

    def _pays(self, places: Sequence[int], rates: MarkedCache) -> bool:
        reads = self._likely_reads(places)
        writes = len(places) - reads
        return reads * rates.read + writes * rates.write < len(places)

    def _likely_reads(self, places: Sequence[int]) -> float:
        if self._options.batch:
            return _BATCH_HITS * (len(places) - 1)

        in_flight = self._options.concurrency
        reads = 0
        written = places[0]
        for earlier, place in pairwise(places):
            if place - earlier > in_flight * _REQUESTS_A_LIFETIME:
                written = place
            elif place - written >= in_flight:  # an entry cannot be read while its first request is in flight
                reads += 1
        return reads


def _prefix(case: Case) -> str:
    instructions = [message.content for message in case.messages if message.role == "system"]
    tools = [(name, tool.description, tool.parameters) for name, tool in case.offered.items()]
    return digest([] if case.frame else tools, instructions)
