"""What an explanation reports."""

from typing import Literal

from typing_extensions import TypedDict

from toolbench.bias.orderings import EvenOrdering
from toolbench.bias.result import ShareChange
from toolbench.core.stats import EstimateJson
from toolbench.models.base import ModelIdentity
from toolbench.runner.summary import RunSummary

FORMAT = 1

Part = Literal["name", "description", "schema"]
Factor = Literal[Part, "position"]
ChangeVerdict = Literal["gain", "loss", "none", "undecided"]


class MeasuredChange(ShareChange):
    verdict: ChangeVerdict  # the interval against the margin


class NothingToChange(EstimateJson):
    """The two sides would offer the same, so neither was run. Its figures are all zero."""

    verdict: Literal["same"]


Change = MeasuredChange | NothingToChange


class Contribution(EstimateJson):
    """How much of the rival's lead over the tool is owed to something."""

    verdict: Literal[ChangeVerdict, "same"]


class TriedRewording(TypedDict):
    file: str
    change: Change | None  # None if no query has a pick on both sides


class QueryCounts(TypedDict):
    scouting: int  # these picked the leader
    testing: int  # these gave the shares and the factors


class ExplainReport(RunSummary):
    format: int
    kind: Literal["explain"]
    model: ModelIdentity
    cluster: str
    tool: str  # the id of the tool that is explained
    leader: str | None  # the id of its most chosen rival; None if no tool was picked
    place: int  # where the benchmark lists the tool, counted from 1
    ordering: EvenOrdering
    margin: float  # the change in share that counts
    queries: QueryCounts
    tool_share: dict[str, float]  # by tool id, with nothing changed
    tool_interval: dict[str, list[float]]  # low and high
    factors: dict[Factor, Change | None]  # in the tool's share, with the leader's part or in first place
    contributions: dict[Part, Contribution | None]  # Shapley values, which add up to the joint effect
    joint_effect: Contribution | None  # the change in the tool's share with all three of the leader's parts
    tries: list[TriedRewording]
    stopped: str | None  # why the latest command ended early
    not_run: int  # trials that it asked for and the folder lacks
    notes: list[str]
    warnings: list[str]
