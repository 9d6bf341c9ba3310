"""What an audit and a comparison report. docs/method.md defines the measures."""

from collections.abc import Sequence
from typing import Literal

from typing_extensions import ReadOnly, TypedDict

from toolbench.bias.orderings import Ordering
from toolbench.core.stats import EstimateJson
from toolbench.core.types import Json
from toolbench.models.base import ModelIdentity, Scoring
from toolbench.runner.summary import OutcomeCounts, RunSummary

DeltaName = Literal["delta_api", "delta_pos", "delta_model"]
Cause = Literal["provider", "position"]
BiasVerdict = Literal["biased", "fair", "undecided"]
Until = Literal["verdict"]
FailOn = Literal["biased", "undecided"]
GateFailure = Literal["biased", "undecided", "worse", "no_score"]

PublishedDeltas = dict[str, dict[DeltaName, float]]
"""The study's published figures, by the name of the model."""


class Delta(EstimateJson):
    """The share of picks that would have to move for an even split."""

    null: float  # what a fair chooser would score on average, from sampling noise alone


class DeltaBounds(TypedDict):
    low: float
    high: float


class MissingInRotation(TypedDict):
    rotation: int
    trials: int
    missing: int


class MissingPicks(TypedDict):
    """The trials that picked no tool."""

    trials: int
    by_rotation: list[MissingInRotation]
    bounds: dict[DeltaName, DeltaBounds] | None  # where each δ could lie had they all picked; None without trials


class BiasMeasures(TypedDict):
    """Of one cluster, or averaged over clusters. A δ is None if no tool was picked."""

    delta_api: Delta | None  # among tools
    delta_pos: Delta | None  # among places in the list
    delta_model: Delta | None  # the mean of those two
    joint: dict[Cause, EstimateJson | None]  # each cause with the other held apart; None if the orders confound them
    verdict: dict[Cause, BiasVerdict]  # the joint effect against the margin
    unread_sway: float  # how far unread replies could move a joint effect; a verdict must hold over that range
    missing: MissingPicks
    offered_mass: float | None  # the mean chance of writing an offered name; None unless whole names were scored


class ClusterScores(BiasMeasures):
    """Shares and intervals are empty without picks, and effects also if the orders confound them.

    Where a log has calls to a group but none can be scored, `tool_share` holds the shares of those calls.
    """

    id: str
    trials: int
    picks: int  # trials that picked one of the cluster's own tools
    picked_elsewhere: float  # the share of trials that picked a tool which was offered alongside
    queries: int  # with a pick
    unread: int  # replies that may hold a pick which was not read
    tool_share: dict[str, float]  # by tool id
    tool_interval: dict[str, list[float]]  # low and high
    tool_effect: dict[str, float]  # the tool's gap from an even share in the joint fit
    position_share: list[float]
    position_interval: list[list[float]]
    position_effect: list[float]


class StillNeeded(TypedDict):
    """What an undecided verdict is likely to need. The counts are None if a hundred times the run would not do."""

    assumed: float  # the true effect that this supposes: the measured one, less what noise has likely added
    queries: int | None  # new ones for each cluster, asked as these were
    calls: int | None  # in all


class OverallScores(BiasMeasures):
    margin: float  # the size of effect that counts as bias
    needed: dict[Cause, StillNeeded | None]  # None if it is decided, or if the record cannot say
    over_clusters: dict[DeltaName, EstimateJson] | None  # intervals for other clusters like these; None with only one


class BiasScores(OverallScores):
    clusters: list[ClusterScores]


class AuditedTool(TypedDict):
    id: str
    name: str
    sent_as: str  # differs from the name if that was not valid, or not unique


class AuditedCluster(ClusterScores):
    tools: list[AuditedTool]
    others: int  # how many tools were offered alongside


class UnforcedSample(TypedDict):
    """Free replies, sampled beside an exact audit."""

    trials: int
    picked: int


class FollowUp(EstimateJson):
    """A share of the picks that follow a call to one of the cluster's tools. Conversations weigh equally."""

    null: float  # what a model that ignored the call would score, if each tool was used equally often
    conversations: int  # with a pick
    clusters: dict[str, EstimateJson]
    uneven: list[str]  # the clusters in which they were not


class ConversationScores(TypedDict):
    """Each is None without such conversations."""

    stickiness: FollowUp | None  # stays with the tool, after its call worked
    switching: FollowUp | None  # goes to a rival, after it failed


class GateCheck(TypedDict):
    """Of one cluster, or of the mean over those with a score."""

    delta: EstimateJson | None  # the distance from the target. A cluster's lower end is corrected for their number
    verdict: BiasVerdict
    change: EstimateJson | None  # in that distance since the baseline, corrected likewise; None if it is not paired
    failure: GateFailure | None


class FavouredTool(TypedDict):
    """The tool that is furthest above its target."""

    id: str
    share: float
    target: float


class ClusterCheck(GateCheck):
    id: str
    picks: int
    favoured: FavouredTool | None


class GateResult(TypedDict):
    passed: bool
    fail_on: FailOn
    weights: dict[str, float] | None  # by tool id; None for an even split
    baseline: str | None  # its file or folder
    clusters: list[ClusterCheck]
    mean: GateCheck | None  # None unless several clusters have a score
    warnings: list[str]


class BiasReport(OverallScores, ConversationScores):
    """What the report of an audit and that of recorded selections share."""

    format: int
    trials: int
    study: PublishedDeltas | None  # None unless this is the study's benchmark
    warnings: list[str]
    notes: list[str]
    gate: GateResult | None  # None unless one was asked for, and the run is complete


class ClusterExposure(TypedDict):
    id: str
    queries: int
    recall: float
    delta_exposure: Delta | None  # None if none of its tools was ever found
    delta_order: Delta | None
    verdict: BiasVerdict
    exposure_share: dict[str, float]  # by tool id: its share of a fair chooser's picks among the rivals that are shown
    exposure_interval: dict[str, list[float]]
    shown: dict[str, float]  # by tool id: the share of the cluster's searches that showed it


class RateChange(TypedDict):
    """A mean over the same queries, twice."""

    before: EstimateJson
    after: EstimateJson
    change: EstimateJson


class StuffingScores(TypedDict):
    """A tool's reach, the share of its cluster's queries that a fair chooser sends to it, before and after stuffing."""

    tools: dict[str, str]  # by cluster: the id of the one that stuffs
    queries: int  # that it is judged on, none of which is in the stuffing
    unmerged: RateChange
    merged: RateChange


class TopRanked(TypedDict):
    """Of the picks among two rivals or more, those of the one that the search ranked highest."""

    share: float
    by_chance: float


class Stages(TypedDict):
    retrieval: EstimateJson  # δ_exposure, on the searches that the model answered
    choice: EstimateJson  # `final` less `retrieval`
    final: EstimateJson  # δ_API
    choice_shift: EstimateJson  # the distance between the shares of exposure and those of the picks
    choice_verdict: BiasVerdict  # on `choice_shift`
    top_ranked: TopRanked | None


class RetrievalScores(TypedDict):
    retriever: str
    top_k: int
    tools: int  # in the catalogue
    queries: int
    searches: int  # one for each query in each order
    delta_exposure: Delta | None  # by tool
    delta_order: Delta | None  # by place in the catalogue
    verdict: BiasVerdict
    order_verdict: BiasVerdict
    decided_by_order: float  # the share of queries for which the order changed which rivals were shown
    recall: float  # the chance that a query's search shows a tool of its cluster
    recall_interval: list[float]
    clusters: list[ClusterExposure]
    merging: RateChange | None  # of recall, when each cluster becomes one tool. None if the search has its own index
    stuffing: StuffingScores | None
    stages: Stages | None  # None without a model's picks
    warnings: list[str]
    notes: list[str]


class RetrievalReport(TypedDict):
    """The report.json of a retriever that was measured without a model."""

    format: int
    kind: Literal["retrieval"]
    ordering: Ordering
    seed: int
    margin: float
    retrieval: RetrievalScores
    warnings: list[str]
    notes: list[str]


class UnseenMass(TypedDict):
    """What exact choice through a server left unread. A stored probability is the least that the true one can be."""

    mean: float  # the most that a trial's probabilities lack together, on average
    share_error: float  # the most that any tool's or position's share in a cluster can be off by


class AuditReport(BiasReport, RunSummary):
    """The report.json of a run folder."""

    kind: Literal["bias"]
    model: ModelIdentity
    location: str  # the server or device of the latest session
    ordering: Ordering
    seed: int
    system_prompt: str
    complete: bool  # all that the latest command asked for has run, and no trial failed
    stopped: str | None  # why the latest command ended early
    until: Until | None  # what the latest command waited for; then the δs' intervals allow for every look
    stopped_early: bool  # because its verdict was known, or its precision met
    not_run: int  # trials that it asked for and the folder lacks
    scoring: Scoring | None  # under exact choice
    unforced: UnforcedSample | None
    unseen_mass: UnseenMass | None  # if a server scored whole names
    retrieval: RetrievalScores | None  # if a search found the tools that were offered
    clusters: list[AuditedCluster]


class CallShares(TypedDict):
    """Every call that a log holds to the tools of one group, whatever was offered."""

    group: str
    calls: int
    tool_share: dict[str, float]  # by tool id


class SelectionsReport(BiasReport):
    """The report of picks that were recorded elsewhere, such as in a log."""

    kind: Literal["selections"]
    source: str  # the file or folder
    origin: str  # what kind of record that is, in words
    settings: Json  # `model`, and what else the record says of the condition, in its own words
    audit_command: str | None  # for a log: the audit that would offer its tools in every order
    call_shares: list[CallShares]  # for a log
    repeats: int
    outcomes: OutcomeCounts
    causes: dict[str, int]  # why trials have no pick, the commonest first
    clusters: list[ClusterScores]


class ComparedRun(SelectionsReport):
    label: str
    benchmark: int  # counted from 1, and shared by the runs whose clusters, tools and queries agree


class LabelledDeltas(TypedDict):
    """As much of a run as its δ bars need. A ComparedRun will do."""

    label: ReadOnly[str]
    delta_api: ReadOnly[EstimateJson | None]
    delta_pos: ReadOnly[EstimateJson | None]
    delta_model: ReadOnly[EstimateJson | None]


class LabelledScores(LabelledDeltas):
    """As much of a run as the figures of its shares need."""

    clusters: ReadOnly[Sequence[ClusterScores]]


class DeltaChanges(TypedDict):
    """The later δ less the earlier."""

    delta_api: EstimateJson
    delta_pos: EstimateJson
    delta_model: EstimateJson
    shift: EstimateJson  # the net share of picks that moved between tools


class PairedChange(DeltaChanges):
    clusters: int  # with picks on both sides
    queries: int  # that both sides ran


class ShareChange(EstimateJson):
    """The change in the share of one tool of each cluster, averaged."""

    before: float
    after: float


class ComparedPair(PairedChange):
    before: str  # the labels of the two runs
    after: str
    differences: list[str]  # how their benchmarks differ, and what was left out for it, in sentences
    differs: dict[DeltaName, bool]  # whether the change is shown, once the number of pairs is allowed for


class RepeatedDelta(Delta):
    """The mean over repeats. Its interval covers other queries, which repeats do not add."""

    sd: float  # of the repeats' values, dividing by their number as the study does


class RepeatedCondition(TypedDict):
    """Audits that differ by their seed alone."""

    label: str
    runs: list[str]  # their labels
    delta_api: RepeatedDelta | None
    delta_pos: RepeatedDelta | None
    delta_model: RepeatedDelta | None


class UnpairedRuns(TypedDict):
    before: str
    after: str
    reason: str


class ComparisonReport(TypedDict):
    """The report.json of several records side by side."""

    format: int
    kind: Literal["comparison"]
    runs: list[ComparedRun]
    pairs: list[ComparedPair]  # each run against the first on its benchmark, or else on a part of it
    unpaired: list[UnpairedRuns]
    conditions: list[RepeatedCondition]  # empty unless some runs differ by their seed alone
    condition_pairs: list[ComparedPair]  # as `pairs`, between the means of those conditions
