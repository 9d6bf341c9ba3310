"""What report.json holds for a comparison of search strategies."""

from typing import Literal, NotRequired

from typing_extensions import TypedDict

from toolbench.core.stats import EstimateJson
from toolbench.inference.environments.base import EnvironmentIdentity
from toolbench.inference.setting import LimitsJson
from toolbench.models.base import ModelIdentity
from toolbench.runner.summary import TokenCounts

SuccessRate = Literal["solve_rate", "sopr", "pass_rate"]
RateName = Literal[SuccessRate, "give_up_rate"]


class TokenAverage(TypedDict):
    """With its 95% interval."""

    value: float
    low: float
    high: float | None  # None if it is unbounded


class TaskScore(TypedDict):
    score: float  # by the result's `measure`
    queries: int | None  # None without an answer file


class MethodScores(TypedDict):
    solve_rate: EstimateJson | None  # the answer names the right value and no rival; None unless that is known
    sopr: EstimateJson | None  # the solvable pass rate, by the judge's verdicts; None without a judge
    pass_rate: EstimateJson  # any final answer, right or wrong
    give_up_rate: EstimateJson
    sopr_sd: float | None  # between the judge's repeats
    avg_queries: EstimateJson | None  # over the tasks that have an answer file; those for ranking included
    avg_tokens: TokenAverage | None  # over the same; None if none were counted
    usage: TokenCounts | None  # None if no reply is stored
    cost_usd: float | None
    responses: dict[str, int]  # of the tools, by where they came from
    missing: int  # tasks without an answer file, which count as failed
    by_task: dict[str, TaskScore]


class MethodPair(TypedDict):
    """Each figure is `after` less `before`. Of the three rates it has the result's `measure` alone."""

    before: str
    after: str
    solve_rate: NotRequired[EstimateJson]
    sopr: NotRequired[EstimateJson]
    pass_rate: NotRequired[EstimateJson]
    avg_queries: EstimateJson | None  # on the tasks that both answered


class IndependentUnits(TypedDict):
    """What the intervals are over."""

    kind: Literal["tool lists", "tasks"]
    count: int


class OtherCosts(TypedDict):
    """None if any reply had no price."""

    judge: float | None
    simulated: float | None


class AgentResult(TypedDict):
    format: int
    kind: Literal["agent"]
    # Each of these four is None if the runs differ in it, or do not have it.
    model: ModelIdentity | None
    limits: LimitsJson | None
    environment: EnvironmentIdentity | None
    judge: str | None

    tasks: int  # that every run has
    units: IndependentUnits
    measure: SuccessRate  # the strictest that every strategy has
    methods: dict[str, MethodScores]
    pairs: list[MethodPair]
    usage: TokenCounts | None  # of the agent's model; None if no reply is stored
    cost_usd: float | None
    other_cost_usd: OtherCosts
    complete: bool
    stopped: str | None  # why a run ended early
    notes: list[str]
    warnings: list[str]
