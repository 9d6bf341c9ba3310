"""The figures of one confusion run. Rows from one template are not independent, so every interval is over templates."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

import numpy as np

from toolbench.confusion.dataset import Dataset, DatasetRow
from toolbench.confusion.domain import LEVELS
from toolbench.confusion.grading import HIGHEST_MARK, LOWEST_MARK
from toolbench.confusion.lexical import baseline_credits, consistent
from toolbench.confusion.plan import ConfusionPlan
from toolbench.confusion.questions import AnsweredRow, Prediction
from toolbench.confusion.result import (
    NOT_OFFERED,
    UNREADABLE,
    BaselineAccuracies,
    BaselineAccuracy,
    ConfusionMatrix,
    ConfusionScores,
    PartAccuracy,
)
from toolbench.core.means import bootstrapped, mean, rate, rate_difference
from toolbench.core.stats import Estimate, EstimateJson, Floats

Part = TypeVar("Part", str, int)
Answers = Sequence[AnsweredRow]


def score_answers(plan: ConfusionPlan, answers: Answers, is_exact: bool) -> ConfusionScores:
    """A reply that cannot be read is wrong."""
    if not answers:
        return {"accuracy": None, "macro_f1": None}

    dataset = plan.dataset
    accuracy = _accuracy(answers)
    by_level = _accuracy_by(answers, lambda row: row.difficulty)
    by_position = _accuracy_by(answers, lambda row: row.right_index + 1)
    return {
        "accuracy": accuracy.to_json(),
        "macro_f1": _macro_f1(answers, accuracy).to_json(),
        "by_group": _accuracy_by(answers, lambda row: dataset.groups[row.tool]),
        "by_difficulty": {LEVELS[level]: part for level, part in by_level.items()},
        "by_position": {str(position): part for position, part in by_position.items()},
        "baselines": _baselines(dataset, answers),
        "consistency": None if is_exact else _consistency(dataset, answers),
        "bertscore_f1": _mean_grade(answers, plan.grades.get("bertscore", {}), 0, 1),
        "judge": plan.grades.get("judge"),
        "judge_score": _mean_grade(answers, plan.grades.get("marks", {}), LOWEST_MARK, HIGHEST_MARK),
        "matrix": _matrix(dataset, answers),
    }


def accuracy_change(before: Answers, after: Answers) -> Estimate:
    """Between two runs' answers to the same rows, in the same order."""
    return rate_difference(_hits(before), _hits(after), _templates(after))


def _hits(answers: Answers) -> Floats:
    return np.array([answer.is_right for answer in answers], dtype=float)


def _templates(answers: Answers) -> list[str]:
    return [answer.row.template for answer in answers]


def _accuracy(answers: Answers) -> Estimate:
    return rate(_hits(answers), _templates(answers))


def _accuracy_by(answers: Answers, part_of: Callable[[DatasetRow], Part]) -> dict[Part, PartAccuracy]:
    parts: dict[Part, list[AnsweredRow]] = defaultdict(list)
    for answer in answers:
        parts[part_of(answer.row)].append(answer)

    accuracies: dict[Part, PartAccuracy] = {}
    for part in sorted(parts):
        accuracy = _accuracy(parts[part])
        accuracies[part] = {**accuracy.to_json(), "rows": len(parts[part])}
    return accuracies


def _macro_f1(answers: Answers, accuracy: Estimate) -> Estimate:
    """Over the tools that are right at least once. An invented name adds no class."""
    right_tools = np.array([answer.row.tool for answer in answers])
    chosen_tools = np.array([answer.prediction.tool or "" for answer in answers])
    classes = np.unique(right_tools)

    # Each of these is rows × classes.
    is_right = right_tools[:, None] == classes
    is_chosen = chosen_tools[:, None] == classes
    is_hit = is_right & is_chosen
    resampled = bootstrapped(_f1_of_totals, np.hstack([is_hit, is_right, is_chosen]), _templates(answers))

    # Resampling shows no spread where all rows agree, so it is never taken as surer than the accuracy.
    below = accuracy.value - accuracy.low
    above = accuracy.high - accuracy.value
    low = min(resampled.low, resampled.value - below)
    high = max(resampled.high, resampled.value + above)
    return Estimate(resampled.value, max(low, 0), min(high, 1))


def _f1_of_totals(totals: Floats) -> float:
    hits, times_right, times_chosen = totals.reshape(3, -1)
    f1_by_class = 2 * hits / np.maximum(times_right + times_chosen, 1)
    return float(f1_by_class[times_right > 0].mean())


def _baselines(dataset: Dataset, answers: Answers) -> BaselineAccuracies:
    credits = baseline_credits(dataset, [answer.row for answer in answers])
    hits = _hits(answers)
    templates = _templates(answers)

    def with_lead(accuracy: Estimate, credit: Floats) -> BaselineAccuracy:
        lead = rate_difference(credit, hits, templates)
        return {**accuracy.to_json(), "lead": lead.to_json()}

    # A guess's credit is an expectation, with no coin's noise in it, so it is a mean and not a rate.
    return {
        "chance": with_lead(mean(credits.chance, templates, 0, 1), credits.chance),
        "query_blind": with_lead(mean(credits.query_blind, templates, 0, 1), credits.query_blind),
        "tfidf": with_lead(rate(credits.tfidf, templates), credits.tfidf),
    }


def _consistency(dataset: Dataset, answers: Answers) -> EstimateJson:
    return rate(consistent(dataset, answers), _templates(answers)).to_json()


def _mean_grade(answers: Answers, grades: Mapping[str, float | None], low: float, high: float) -> EstimateJson | None:
    """Over the rows that have a grade."""
    values = []
    templates = []
    for answer in answers:
        grade = grades.get(answer.row.id)
        if grade is not None:
            values.append(grade)
            templates.append(answer.row.template)

    if not values:
        return None
    return mean(values, templates, low, high).to_json()


def _matrix(dataset: Dataset, answers: Answers) -> ConfusionMatrix:
    tools = sorted(dataset.tools, key=lambda name: (dataset.groups[name], name))
    columns = [*tools, NOT_OFFERED, UNREADABLE]
    cells = Counter((answer.row.tool, _column_of(answer.prediction)) for answer in answers)

    counts = []
    for tool in tools:
        counts.append([cells[tool, column] for column in columns])
    return {"true": tools, "predicted": columns, "counts": counts}


def _column_of(prediction: Prediction) -> str:
    if prediction.tool:
        return prediction.tool
    return NOT_OFFERED if prediction.outcome == "unknown_tool" else UNREADABLE
