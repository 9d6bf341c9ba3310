"""A filter that runs on a CPU: sentence embeddings, the schemas, and a small logistic model over both."""

import threading
from collections.abc import Sequence
from functools import cache
from itertools import chain
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, softmax
from typing_extensions import TypedDict

from toolbench.balance.normaliser import normalise
from toolbench.catalogue.embeddings import embed
from toolbench.core.files import read_json, validate
from toolbench.core.stats import Floats
from toolbench.core.text import first_sentence, name_words
from toolbench.core.types import Tool
from toolbench.formats.toolbench.api import split_lead_in
from toolbench.mitigation.value_kinds import KindFlags, kinds_described, kinds_named, read_query
from toolbench.models.embedding import DEFAULT_EMBEDDER, MULTILINGUAL_EMBEDDER, load_embedder

WEIGHTS = {
    DEFAULT_EMBEDDER: Path(__file__).with_name("similarity.json"),
    MULTILINGUAL_EMBEDDER: Path(__file__).with_name("similarity_multilingual.json"),
}
"""By the embedder that they were fitted to. Each has a scale of similarity of its own."""

_KEPT_TEXTS = 20_000
_OTHER_INPUT = 0.15  # off the likeness of two tools, if only one takes what the query gives
_PEER_SHARPNESS = 10  # how much more a close peer's score counts than a distant one's
_LONGEST = 1000  # characters of a query or a description

_Flags = NDArray[np.bool_]


class _FittedWeights(TypedDict):
    """What benchmarks/fit_filter.py writes."""

    alone: list[float]  # for the columns of ToolEvidence.own
    together: list[float]  # for the columns that `with_peers` gives
    threshold: float


class ToolEvidence(NamedTuple):
    own: Floats  # tools × signs: what speaks for each on its own
    alike: Floats  # tools × tools


class _ToolTexts(NamedTuple):
    name: str  # as words
    opening: str  # the description's first sentence
    description: str


class SimilarityFilter:
    """Keeps the tools whose chance of serving the query is at least `threshold`. It needs the `local` extra."""

    def __init__(
        self, threshold: float | None = None, embedder: str | None = None, base_url: str | None = None
    ) -> None:
        """`embedder` is provider:name or "multilingual", and `base_url` its server's address."""
        self._given = (threshold, embedder, base_url)
        self._threshold = threshold
        self._embedder = load_embedder(embedder, base_url)
        self._weights_file = WEIGHTS.get(self._embedder.name, WEIGHTS[MULTILINGUAL_EMBEDDER])
        self._vectors: dict[str, Floats] = {}
        self._lock = threading.Lock()
        self._embed(["Loads the weights now, so that a missing extra is no failure at request time."])

    @property
    def caveat(self) -> str | None:
        if self._embedder.name in WEIGHTS:
            return None
        return (
            f"The filter's weights were not fitted to {self._embedder.name}, whose similarities may be on another "
            "scale. Check what it keeps."
        )

    def __call__(self, query: str, tools: Sequence[Tool]) -> list[str]:
        weights = _fitted_weights(self._weights_file)
        threshold = weights["threshold"] if self._threshold is None else self._threshold

        own, alike = self.evidence(query, tools)
        signs = with_peers(own, alike, weights["alone"])
        chances = expit(signs @ np.array(weights["together"]))
        return [tool.name for tool, chance in zip(tools, chances, strict=True) if chance >= threshold]

    def __reduce__(self) -> tuple[type[Self], tuple[float | None, str | None, str | None]]:
        """Another process loads the weights for itself."""
        return type(self), self._given

    def prepare(self, queries: Sequence[str]) -> None:
        """Embed many queries at once, which is faster than one by one."""
        texts = []
        for query in queries:
            opening = query[:_LONGEST]
            texts += [opening, read_query(opening).without_values]
        self._embed(texts)

    def evidence(self, query: str, tools: Sequence[Tool]) -> ToolEvidence:
        query = query[:_LONGEST]
        without_values, gives = read_query(query)
        texts = [_texts_of(tool) for tool in tools]

        vectors = self._embed([query, without_values, *chain(*texts)])
        readings = vectors[:2]
        parts = vectors[2:].reshape(len(tools), -1, vectors.shape[1])  # tools × texts × dimensions
        summed = parts.sum(axis=1)
        jobs = summed / np.linalg.norm(summed, axis=1, keepdims=True)

        nearest_part = (parts @ readings[1]).max(axis=1)
        nearness = np.column_stack([jobs @ readings.T, nearest_part])
        behind_the_nearest = nearness - nearness.max(axis=0)
        is_fed, input_signs = _input_signs(gives, tools, texts)

        own = np.column_stack([np.ones(len(tools)), nearness, behind_the_nearest, *input_signs])
        input_gap = np.where(is_fed[:, None] != is_fed, _OTHER_INPUT, 0)
        return ToolEvidence(own, alike=jobs @ jobs.T - input_gap)

    def _embed(self, texts: Sequence[str]) -> Floats:
        with self._lock:  # a tokenizer cannot be shared between threads
            if len(self._vectors) > _KEPT_TEXTS:
                self._vectors.clear()

            new = [text for text in dict.fromkeys(texts) if text not in self._vectors]
            if new:
                vectors = embed(self._embedder, new).astype(float)
                self._vectors.update(zip(new, vectors, strict=True))
            return np.array([self._vectors[text] for text in texts])


def with_peers(own: Floats, alike: Floats, weights: Sequence[float]) -> Floats:
    """Each tool's own score, set among the other candidates': a tool that is like the likely ones is likely too."""
    scores = own @ np.array(weights)
    peer_scores = softmax(_PEER_SHARPNESS * alike, axis=1) @ scores
    likeness_to_likely = alike @ softmax((scores + peer_scores) / 2)

    columns = [
        np.ones(len(scores)),
        likeness_to_likely,
        scores - scores.max(),
        peer_scores - peer_scores.max(),
        np.full(len(scores), peer_scores.max()),
    ]
    return np.column_stack(columns)


def _input_signs(gives: KindFlags, tools: Sequence[Tool], texts: Sequence[_ToolTexts]) -> tuple[_Flags, list[_Flags]]:
    """Which tools take a value that the query gives, and five signs of how their inputs suit it."""
    given = np.array(gives)
    named = np.array([kinds_named(tool) for tool in tools])
    summaries = [(text.name, text.opening) for text in texts]
    takes = np.array(list(map(kinds_described, tools, summaries)))

    is_fed = (takes & given).any(axis=1)
    lacks_a_named_value = (named & ~given).any(axis=1)
    takes_only_other_values = takes.any(axis=1) & ~is_fed
    trails_a_fed_rival = ~is_fed & is_fed.any()
    ignores_the_values = ~is_fed & given.any()
    return is_fed, [lacks_a_named_value, takes_only_other_values, is_fed, trails_a_fed_rival, ignores_the_values]


def _texts_of(tool: Tool) -> _ToolTexts:
    name = " ".join(name_words(tool.name))
    _, text = split_lead_in(tool.description)
    description = normalise(text.lstrip(". ")[:_LONGEST]) or name
    return _ToolTexts(name, first_sentence(description), description)


@cache
def _fitted_weights(path: Path) -> _FittedWeights:
    return validate(_FittedWeights, read_json(path), path)
