"""What report.json holds for one confusion run, and for several side by side."""

from typing import Literal, NotRequired

from typing_extensions import TypedDict

from toolbench.core.stats import EstimateJson
from toolbench.models.base import ModelIdentity
from toolbench.runner.summary import RunSummary

NOT_OFFERED = "(not offered)"
UNREADABLE = "(unreadable)"


class DatasetFacts(TypedDict):
    """Of the rows that the run set out to ask."""

    name: str
    rows: int
    templates: int
    splits: list[str]
    in_group_share: float  # of the distractors, those from the right tool's group


class PartAccuracy(EstimateJson):
    rows: int


AccuracyByPart = dict[str, PartAccuracy]


class BaselineAccuracy(EstimateJson):
    lead: EstimateJson  # the model's accuracy less the baseline's


class BaselineAccuracies(TypedDict):
    chance: BaselineAccuracy
    query_blind: BaselineAccuracy  # guesses in the group with the most candidates
    tfidf: BaselineAccuracy  # picks the candidate whose words are most like the query's


class ConfusionMatrix(TypedDict):
    true: list[str]  # the tools, by group
    predicted: list[str]  # the same, then NOT_OFFERED and UNREADABLE
    counts: list[list[int]]  # true × predicted


class ConfusionScores(TypedDict):
    """If no row got a reply, the first two are None and the rest are absent."""

    accuracy: EstimateJson | None
    macro_f1: EstimateJson | None
    by_group: NotRequired[AccuracyByPart]
    by_difficulty: NotRequired[AccuracyByPart]
    by_position: NotRequired[AccuracyByPart]  # of the right tool, from 1
    baselines: NotRequired[BaselineAccuracies]
    consistency: NotRequired[EstimateJson | None]  # the share of replies whose reasoning is about the chosen tool
    bertscore_f1: NotRequired[EstimateJson | None]  # of the reasoning against the reference
    judge: NotRequired[str | None]  # the model that gave the marks
    judge_score: NotRequired[EstimateJson | None]  # its mean mark, from 1 to 5
    matrix: NotRequired[ConfusionMatrix]


class ConfusionResult(ConfusionScores, RunSummary):
    format: int
    kind: Literal["confusion"]
    label: str
    model: ModelIdentity
    dataset: DatasetFacts
    rows: int  # those that got a reply, and so are scored
    judge_cost_usd: float | None  # None if any of its replies had no price
    complete: bool
    stopped: str | None  # why the run ended early
    notes: list[str]
    warnings: list[str]


class VariantPair(TypedDict):
    before: str
    after: str
    rows: int  # that both runs answered
    accuracy: EstimateJson  # after less before, on those rows


class TrainingCurves(TypedDict):
    losses: list[float]  # of each step
    validation: dict[str, float]  # the loss on held-out rows, by the step of each checkpoint


class VariantsResult(TypedDict):
    format: int
    kind: Literal["variants"]
    variants: dict[str, ConfusionResult]  # by label
    pairs: list[VariantPair]
    complete: bool
    warnings: list[str]
    # Only from `toolbias train`.
    training: NotRequired[dict[str, TrainingCurves]]  # by trained variant
    notes: NotRequired[list[str]]
