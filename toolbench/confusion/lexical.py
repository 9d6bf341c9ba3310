"""What can be told from words alone: the baselines, and whether reasoning fits the tool that was chosen."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from toolbench.confusion.dataset import Dataset, Row
from toolbench.core.stats import Floats
from toolbench.core.text import name_words
from toolbench.core.types import Json

_NEARLY = 0.7  # of the best candidate's similarity
_FAINT = 0.1  # a similarity that any English sentence may have


def baselines(dataset: Dataset, rows: Sequence[Row]) -> dict[str, Floats]:
    """Each one's chance of being right on each row. Ties are shared."""
    texts = {name: f"{' '.join(name_words(name))} {tool.description}" for name, tool in dataset.tools.items()}
    crowds = [Counter(dataset.groups[name] for name in row.candidates) for row in rows]
    scores = {
        "chance": [np.zeros(len(row.candidates)) for row in rows],
        "query_blind": [
            np.array([crowd[dataset.groups[name]] for name in row.candidates])
            for row, crowd in zip(rows, crowds, strict=True)
        ],
        "tfidf": _similarities(texts, [row.query for row in rows], rows, {"token_pattern": r"\w+"}),
    }
    return {name: np.array(list(map(_credit, rows, each))) for name, each in scores.items()}


def consistent(dataset: Dataset, rows: Sequence[Row], said: Sequence[tuple[str, str | None]]) -> Floats:
    """For each reasoning and chosen tool: whether the reasoning is about that tool, as much as about any candidate."""
    texts = {
        name: f"{' '.join(name_words(name))} {tool.description} {tool.disambiguation_hint}"
        for name, tool in dataset.tools.items()
    }
    # Pieces of words, so that "ranking" meets "ranks". Merely naming the tool is not reasoning.
    bare = [
        re.sub(r"[\W_]*".join(name_words(tool or "")), "", reasoning, flags=re.IGNORECASE) for reasoning, tool in said
    ]
    found = _similarities(texts, bare, rows, {"analyzer": "char_wb", "ngram_range": (4, 5), "sublinear_tf": True})
    return np.array(
        [
            tool in row.candidates and each[row.candidates.index(tool or "")] >= max(_NEARLY * each.max(), _FAINT)
            for row, (_, tool), each in zip(rows, said, found, strict=True)
        ],
        dtype=float,
    )


def _similarities(tools: Mapping[str, str], texts: Sequence[str], rows: Sequence[Row], settings: Json) -> list[Floats]:
    """The TF-IDF cosine of each text with each candidate of its row. Only the tools set the weights."""
    from sklearn.feature_extraction.text import TfidfVectorizer  # slow to import

    vectoriser, columns = TfidfVectorizer(**settings), {name: number for number, name in enumerate(tools)}
    described = vectoriser.fit_transform(tools.values())
    cosines = (vectoriser.transform(texts) @ described.T).toarray()
    return [each[[columns[name] for name in row.candidates]] for each, row in zip(cosines, rows, strict=True)]


def _credit(row: Row, scores: Floats) -> float:
    best = np.isclose(scores, scores.max())
    return float(best[row.candidates.index(row.tool)] / best.sum())
