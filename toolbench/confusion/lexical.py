"""What can be told from words alone: the baselines, and whether reasoning fits the tool that was chosen."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from toolbench.confusion.dataset import Dataset, DatasetRow
from toolbench.confusion.domain import Candidate
from toolbench.confusion.questions import AnsweredRow, Prediction
from toolbench.core.stats import Floats
from toolbench.core.text import name_words

_NEARLY = 0.7  # of the best candidate's similarity
_FAINT = 0.1  # a similarity that any English sentence may have

# Settings of the TF-IDF vectoriser. By pieces of words, "ranking" meets "ranks".
_WHOLE_WORDS = {"token_pattern": r"\w+"}
_PIECES_OF_WORDS = {"analyzer": "char_wb", "ngram_range": (4, 5), "sublinear_tf": True}


@dataclass(frozen=True)
class BaselineCredits:
    """Each baseline's chance of being right on each row."""

    chance: Floats
    query_blind: Floats
    tfidf: Floats


def baseline_credits(dataset: Dataset, rows: Sequence[DatasetRow]) -> BaselineCredits:
    """A baseline scores each row's candidates, and picks at random among the best."""
    all_alike = [np.zeros(len(row.candidates)) for row in rows]
    group_sizes = [_group_sizes(dataset, row) for row in rows]

    tool_texts = {name: _shown_text(tool) for name, tool in dataset.tools.items()}
    queries = [row.query for row in rows]
    similarities = _similarities(tool_texts, queries, rows, _WHOLE_WORDS)

    return BaselineCredits(
        chance=_credits(rows, all_alike),
        query_blind=_credits(rows, group_sizes),
        tfidf=_credits(rows, similarities),
    )


def consistent(dataset: Dataset, answers: Sequence[AnsweredRow]) -> Floats:
    """1 for each answer whose reasoning is about its chosen tool, nearly as much as about any candidate; else 0."""
    tool_texts = {name: f"{_shown_text(tool)} {tool.disambiguation_hint}" for name, tool in dataset.tools.items()}
    reasonings = [_without_tool_name(answer.prediction) for answer in answers]
    rows = [answer.row for answer in answers]
    similarities = _similarities(tool_texts, reasonings, rows, _PIECES_OF_WORDS)

    verdicts = [_is_about_choice(answer, scores) for answer, scores in zip(answers, similarities, strict=True)]
    return np.array(verdicts, dtype=float)


def _shown_text(tool: Candidate) -> str:
    spelled_name = " ".join(name_words(tool.name))
    return f"{spelled_name} {tool.description}"


def _group_sizes(dataset: Dataset, row: DatasetRow) -> Floats:
    """For each candidate, how many of the row's candidates are in its group."""
    groups = [dataset.groups[name] for name in row.candidates]
    sizes = Counter(groups)
    return np.array([sizes[group] for group in groups], dtype=float)


def _credits(rows: Sequence[DatasetRow], candidate_scores: Sequence[Floats]) -> Floats:
    credits = []
    for row, scores in zip(rows, candidate_scores, strict=True):
        is_best = np.isclose(scores, scores.max())
        credits.append(is_best[row.right_index] / is_best.sum())
    return np.array(credits)


def _without_tool_name(prediction: Prediction) -> str:
    """Merely naming the tool is not reasoning."""
    any_spelling = r"[\W_]*".join(name_words(prediction.tool or ""))
    return re.sub(any_spelling, "", prediction.reasoning, flags=re.IGNORECASE)


def _is_about_choice(answer: AnsweredRow, similarities: Floats) -> bool:
    chosen = answer.prediction.tool
    if chosen is None:
        return False

    to_chosen = similarities[answer.row.candidates.index(chosen)]
    enough = max(_NEARLY * similarities.max(), _FAINT)
    return bool(to_chosen >= enough)


def _similarities(
    tool_texts: Mapping[str, str],
    texts: Sequence[str],
    rows: Sequence[DatasetRow],
    settings: Mapping[str, object],
) -> list[Floats]:
    """The TF-IDF cosine of each text with each candidate of its row. Only the tools set the weights."""
    from sklearn.feature_extraction.text import TfidfVectorizer  # slow to import

    vectoriser = TfidfVectorizer(**settings)
    tool_vectors = vectoriser.fit_transform(tool_texts.values())
    cosines = (vectoriser.transform(texts) @ tool_vectors.T).toarray()

    column_of = {name: column for column, name in enumerate(tool_texts)}
    similarities = []
    for row, with_every_tool in zip(rows, cosines, strict=True):
        columns = [column_of[name] for name in row.candidates]
        similarities.append(with_every_tool[columns])
    return similarities
