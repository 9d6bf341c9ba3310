"""The ways to search a catalogue. Those that score tools break ties by the catalogue's order."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path

import bm25s
import numpy as np
from bm25s.stopwords import STOPWORDS_EN_PLUS

from toolbench.bias.retrieval.vectors import KeptVectors
from toolbench.bias.tally import Ints
from toolbench.core.digests import digest
from toolbench.core.errors import Argument, InputError
from toolbench.core.files import read_text
from toolbench.core.stats import Floats
from toolbench.core.text import name_words, shorten
from toolbench.core.types import Tool
from toolbench.core.user_code import blaming, run_source
from toolbench.models.embedding import Embedder, load_embedder

_STOP_WORDS = frozenset(STOPWORDS_EN_PLUS)
_NO_MATCH = -np.inf

Finder = Callable[[str, Ints, int], list[int]]
"""From a query, the index of the tool in each place, and how many are wanted, to the indices of the best."""


class UnlistedToolError(InputError):
    """The user's search returned something that it was not given."""


@dataclass(frozen=True)
class Corpus:
    tools: Sequence[Tool]
    queries: Sequence[str]  # all that will be asked
    vectors: Path  # the folder that keeps embeddings


@dataclass(frozen=True)
class Retriever:
    name: str
    index: Callable[[Corpus], Finder]
    source: str | None = None  # a digest of the user's file


def load_retriever(retriever: str, base_url: str | None = None) -> Retriever:
    """`retriever` is bm25, regex, an embedding model as provider:name, or a Python file."""
    is_file = retriever.endswith(".py")
    if ":" in retriever and not is_file:
        embedder = load_embedder(retriever, base_url)
        return Retriever(embedder.name, partial(_by_embedding, embedder))
    if base_url:
        raise InputError(Argument("base_url"), " is for a served embedding model")
    if is_file:
        return _from_file(retriever)
    if retriever not in _LEXICAL:
        forms = "bm25, regex, an embedding model as provider:name, or a .py file"
        raise InputError(Argument("retriever", retriever), f": should be {forms}")
    return Retriever(retriever, _LEXICAL[retriever])


def _by_bm25(corpus: Corpus) -> Finder:
    documents = [_terms(_all_text(tool)) for tool in corpus.tools]
    if not any(documents):  # which bm25s cannot index
        return lambda *_: []

    index = bm25s.BM25()
    index.index(documents, show_progress=False)

    def scores(query: str) -> Floats:
        found = index.get_scores_from_ids(index.get_tokens_ids(_terms(query)))
        return np.where(found > 0, found, _NO_MATCH)

    return _ranking(scores)


def _by_any_word(corpus: Corpus) -> Finder:
    """What the pattern \\b(one|word|or|another)\\b would match. It ranks nothing, so every match ties."""
    holders = defaultdict(list)
    for row, tool in enumerate(corpus.tools):
        for term in set(_terms(_all_text(tool))):
            holders[term].append(row)

    def scores(query: str) -> Floats:
        found = np.full(len(corpus.tools), _NO_MATCH)
        for term in _terms(query):
            found[holders[term]] = 1
        return found

    return _ranking(scores)


_LEXICAL = {"bm25": _by_bm25, "regex": _by_any_word}


def _by_embedding(embedder: Embedder, corpus: Corpus) -> Finder:
    kept = KeptVectors(embedder, corpus.vectors)
    texts = [f"{' '.join(name_words(tool.name))}: {tool.description}" for tool in corpus.tools]

    # Each text is scored once, since rounding would otherwise break the ties between equal ones.
    numbers = {text: number for number, text in enumerate(dict.fromkeys(texts))}
    text_of_tool = np.array([numbers[text] for text in texts])
    text_vectors = kept.of(list(numbers))
    query_vectors = dict(zip(corpus.queries, kept.of(corpus.queries), strict=True))

    def scores(query: str) -> Floats:
        similarities = text_vectors @ query_vectors[query]
        return np.asarray(similarities[text_of_tool], dtype=float)

    return _ranking(scores)


def _ranking(scores_of: Callable[[str], Floats]) -> Finder:
    scores_of = lru_cache(maxsize=1)(scores_of)  # a query comes in several orders in a row

    def find(query: str, order: Ints, top_k: int) -> list[int]:
        scores = scores_of(query)[order]
        last = max(len(scores) - top_k, 0)
        lowest = np.partition(scores, last)[last]
        places = np.flatnonzero((scores >= lowest) & (scores > _NO_MATCH))
        best = places[np.argsort(-scores[places], kind="stable")[:top_k]]
        return [int(row) for row in order[best]]

    return find


def _all_text(tool: Tool) -> str:
    """Its name and description, and those of its parameters."""
    parts = [tool.name, tool.description]
    properties = tool.parameters.get("properties")
    for name, schema in properties.items() if isinstance(properties, dict) else ():
        described = schema.get("description") if isinstance(schema, dict) else None
        parts += [name, str(described or "")]
    return " ".join(parts)


def _terms(text: str) -> list[str]:
    return [word for word in name_words(text) if word not in _STOP_WORDS]


def _from_file(file: str) -> Retriever:
    source = read_text(Path(file))
    module = run_source(source, file, f"retriever_{digest(source)[:8]}")
    search = getattr(module, "search", None)
    if not callable(search):
        raise InputError(f"{file}: has no function search(query, tools, top_k)")
    return Retriever(Path(file).name, partial(_by_function, search, file), digest(source))


def _by_function(search: Callable[..., object], file: str, corpus: Corpus) -> Finder:
    records = [dict(vars(tool)) for tool in corpus.tools]
    row_of = {tool.id: row for row, tool in enumerate(corpus.tools)}

    def find(query: str, order: Ints, top_k: int) -> list[int]:
        with blaming(file):
            answer = search(query, [records[row] for row in order.tolist()], top_k)
        if not isinstance(answer, list | tuple):
            raise InputError(f"{file}: search should return a list of tools or of their ids, not {_shown(answer)}")

        rows = []
        for entry in answer:
            tool_id = entry.get("id") if isinstance(entry, dict) else entry
            if not isinstance(tool_id, str) or tool_id not in row_of:
                raise UnlistedToolError(
                    f"{file}: search returned {_shown(entry)}, which is neither a tool nor a tool's id"
                )
            rows.append(row_of[tool_id])
        return list(dict.fromkeys(rows))[:top_k]

    return find


def _shown(value: object) -> str:
    return shorten(repr(value), 60)
