"""A filter that runs on a CPU: sentence embeddings, the schemas, and a small logistic model over both."""

import re
import threading
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np
from scipy.special import expit, softmax

from toolbench.balance.normaliser import normalise
from toolbench.catalogue.embeddings import unit
from toolbench.core.files import read_json
from toolbench.core.stats import Floats
from toolbench.core.text import first_sentence, name_words
from toolbench.core.types import Json, Tool
from toolbench.formats.toolbench.api import split_lead_in
from toolbench.formats.tools.endpoint import Endpoint
from toolbench.models.embedding import load_embedder

WEIGHTS = Path(__file__).with_name("similarity.json")
_KEPT_TEXTS = 20_000
_OTHER_INPUT = 0.15  # off the likeness of two tools, if only one takes what the query gives
_LONGEST = 1000  # characters of a query or a description
# Kinds of value: how one looks in a query, the words that stand for it, and how a parameter that takes it is named.
_KINDS = [
    (r"[\w.+-]{1,64}@[\w@.-]*\w", "an email address", r"\be ?mail\b"),
    (r"https?://\S+", "a URL", r"\b(url|link)\b"),
    (r"\b\d{1,3}(\.\d{1,3}){3}\b|\b[0-9a-f]{1,4}(:[0-9a-f]{0,4}){3,7}", "an IP address", r"\bip(v4|v6)?\b"),
    (r"-?\b\d{1,3}\.\d+\D{1,30}?-?\d{1,3}\.\d+", "given coordinates", r"\b(lat|latitude|latlng|coordinates?)\b"),
    (r"\b[a-z][\w-]{0,62}(\.[a-z]{2,12})+\b", "a domain name", r"\bdomain\b"),
]
_OFTEN_RETURNED = ("a URL", "given coordinates")  # so a description that names them does not show an input
_QUOTED = re.compile(r"""["“«].{3,}?["”»]|(?<!\w)['‘].{8,}['’](?!\w)""")


class SimilarityFilter:
    """Keeps the tools whose chance of serving the query is at least `threshold`. It needs the `local` extra."""

    def __init__(self, threshold: float | None = None) -> None:
        self._threshold, self._embedder = threshold, load_embedder()
        self._vectors, self._lock = dict[str, Floats](), threading.Lock()
        self._embed(["Loads the weights now, so that a missing extra is no failure at request time."])

    def __call__(self, query: str, tools: Sequence[Tool]) -> list[str]:
        fitted = _fitted()
        own, alike = self.evidence(query, tools)
        chances = expit(with_peers(own, alike, fitted["alone"]) @ fitted["together"])
        least = fitted["threshold"] if self._threshold is None else self._threshold
        return [tool.name for tool, chance in zip(tools, chances, strict=True) if chance >= least]

    def prepare(self, queries: Sequence[str]) -> None:
        """Embed many queries at once, which is faster than one by one."""
        self._embed([text for query in queries for text in _readings(query)[0]])

    def evidence(self, query: str, tools: Sequence[Tool]) -> tuple[Floats, Floats]:
        """What speaks for each tool on its own, and how alike the tools are."""
        (readings, has), texts = _readings(query), [text for tool in tools for text in _texts(tool)]
        vectors = self._embed([*readings, *texts])
        parts = vectors[len(readings) :].reshape(len(tools), -1, vectors.shape[1])
        jobs = parts.sum(axis=1) / np.linalg.norm(parts.sum(axis=1), axis=1, keepdims=True)
        near = np.column_stack([jobs @ vectors[: len(readings)].T, (parts @ vectors[1]).max(axis=1)])
        named, takes = (np.array([_takes(tool, by_name) for tool in tools]) for by_name in (True, False))
        fed = (takes & has).any(axis=1)
        fits = [(named & ~has).any(axis=1), takes.any(axis=1) & ~fed, fed, ~fed & fed.any(), ~fed & has.any()]
        own = np.column_stack([np.ones(len(tools)), near, near - near.max(axis=0), *fits])
        return own, jobs @ jobs.T - _OTHER_INPUT * (fed[:, None] != fed)

    def _embed(self, texts: Sequence[str]) -> Floats:
        with self._lock:  # a tokenizer cannot be shared between threads
            if len(self._vectors) > _KEPT_TEXTS:
                self._vectors.clear()
            if new := [text for text in dict.fromkeys(texts) if text not in self._vectors]:
                self._vectors |= zip(new, unit(self._embedder.embed(new)).astype(float), strict=True)
            return np.array([self._vectors[text] for text in texts])


def with_peers(own: Floats, alike: Floats, weights: Sequence[float]) -> Floats:
    """Each tool's own score, set among the other candidates': a tool that is like the likely ones is likely too."""
    scores = own @ np.array(weights)
    peers = softmax(10 * alike, axis=1) @ scores
    to_likely = alike @ softmax((scores + peers) / 2)
    ones = np.ones(len(scores))
    return np.column_stack([ones, to_likely, scores - scores.max(), peers - peers.max(), peers.max() * ones])


@cache
def _fitted() -> Json:
    return dict(read_json(WEIGHTS))


def _readings(query: str) -> tuple[list[str], np.ndarray]:
    """The query as it is, and with its values put in words, since they say nothing of the job; and their kinds."""
    plain, has = query[:_LONGEST], []
    for value, words, _ in _KINDS:
        plain, found = re.subn(value, words, plain, flags=re.IGNORECASE)
        has.append(found > 0)
    return [query[:_LONGEST], _QUOTED.sub("this text", plain)], np.array(has)


def _texts(tool: Tool) -> list[str]:
    name = " ".join(name_words(tool.name))
    description = normalise(split_lead_in(tool.description)[1].lstrip(". ")[:_LONGEST]) or name
    return [name, first_sentence(description), description]


def _takes(tool: Tool, by_name: bool) -> list[bool]:
    """The kinds of value that its main inputs take."""
    inputs = Endpoint("", tool.name, definition={"parameters": tool.parameters}).main_inputs()
    words = (name if by_name else f"{name} {entry.get('description', '')}" for name, entry in inputs.items())
    text = " ".join(name_words(" ".join(words)))
    about = text if by_name else f"{text} {' '.join(name_words(' '.join(_texts(tool)[:2])))}"
    return [bool(re.search(name, text if words in _OFTEN_RETURNED else about)) for _, words, name in _KINDS]
