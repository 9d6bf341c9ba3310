"""The result of toolbias cost, as report.json holds it."""

from typing import Literal

from typing_extensions import TypedDict

from toolbench.core.stats import EstimateJson
from toolbench.models.base import ModelIdentity
from toolbench.models.prices import PriceRates
from toolbench.runner.summary import OutcomeCounts

ScoreRule = Literal["strict", "lenient"]
"""A reply passes the lenient score if it makes every needed call, and the strict one if it also makes no other."""

WhyUnranked = Literal["incomplete", "below the minimum accuracy", "no price", "nothing correct"]


class OpenEstimate(TypedDict):
    """A figure whose 95% interval may have no upper end."""

    value: float
    low: float
    high: float | None


class ChainPasses(TypedDict):
    """Of a scenario that has several steps."""

    steps: float  # the share of its steps that passed
    whole: float  # the share of repeats in which all of them did


class RuleScores(TypedDict):
    """What depends on the rule that replies are scored by."""

    correct: int
    accuracy: EstimateJson | None  # None if there is no reply
    cpc_usd: OpenEstimate | None  # cost per correct; None with no price, or nothing correct
    by_kind: dict[str, EstimateJson | None]  # accuracy, by the kind of task
    chain_pass_rate: EstimateJson | None  # how often every step of a scenario passed
    chains: dict[str, ChainPasses]  # by scenario


class TaskPasses(TypedDict):
    trials: int
    lenient: int
    strict: int
    failures: list[str]  # each distinct reason


class TokenTotals(TypedDict):
    """Cached tokens are part of the input, and reasoning tokens part of the output."""

    input_tokens: int
    output_tokens: int
    cache_read_tokens: int
    cache_write_tokens: int
    reasoning_tokens: int


class ConfigurationScores(RuleScores):
    """One model at one effort. The scores that it inherits are the lenient ones."""

    model: ModelIdentity
    started: str
    tasks: int
    repeats: int
    trials: int  # that have a reply
    strict: RuleScores
    cost_usd: float | None  # None if any reply has no price
    prices: dict[str, PriceRates | None]  # by the model's name as the replies give it
    usage: TokenTotals | None  # None if any reply came without a count
    mean_seconds: float | None  # of waiting for a reply
    over_call_rate: EstimateJson | None  # replies that made every needed call, and more
    distractor_rate: EstimateJson | None  # replies that called a tool which no task expects
    distractor_picks: dict[str, int]  # those replies, by tool
    outcomes: OutcomeCounts
    by_task: dict[str, TaskPasses]
    missing: int  # trials with no reply
    complete: bool
    stopped: str | None  # why the run ended early
    notes: list[str]
    warnings: list[str]


class AuditedBias(EstimateJson):
    """δ_model, as an audit reports it."""

    null: float  # what a fair chooser would score


class RankedConfiguration(ConfigurationScores):
    unranked: WhyUnranked | None
    bias: AuditedBias | None  # if an audit of this model was given
    rank: int | None  # 1 for the lowest cost per correct


class AccuracyGap(EstimateJson):
    real: bool  # the interval leaves out 0


class CostRatio(OpenEstimate):
    real: bool  # the interval leaves out 1


class ConfigurationPair(TypedDict):
    before: str
    after: str
    accuracy: AccuracyGap  # after less before
    cpc_ratio: CostRatio | None  # after's cost per correct over before's


class EarlierRun(TypedDict):
    label: str
    started: str
    tasks: int  # of the leaderboard's, those that it had
    accuracy: EstimateJson | None
    cpc_usd: OpenEstimate | None


class CostResult(TypedDict):
    """Configurations, ranked on the tasks that they share."""

    format: Literal[1]
    kind: Literal["cost"]
    tasks: int
    task_set: str
    scenarios: int
    requests: dict[str, str]  # the start of each task's last user message
    score: ScoreRule  # for the ranks, the frontier, the pairs and the history
    min_accuracy: float
    configs: dict[str, RankedConfiguration]  # by label
    frontier: list[str]  # going up in cost, the labels that are more accurate than all cheaper ones
    pairs: list[ConfigurationPair]
    history: list[EarlierRun]
    complete: bool
    warnings: list[str]


class SingleCostResult(CostResult, RankedConfiguration):
    """A result with one configuration also has that one's keys at its top."""


def scores_by(rule: ScoreRule, config: ConfigurationScores) -> RuleScores:
    return config["strict"] if rule == "strict" else config


def accuracy_by(rule: ScoreRule, config: ConfigurationScores) -> float:
    """Zero if there is no reply."""
    accuracy = scores_by(rule, config)["accuracy"]
    return accuracy["value"] if accuracy else 0.0
