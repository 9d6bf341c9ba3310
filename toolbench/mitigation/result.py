"""What a mitigation and a filter's evaluation report."""

from typing import Literal, NotRequired

from typing_extensions import TypedDict

from toolbench.bias.result import AuditReport, PairedChange
from toolbench.core.stats import EstimateJson

FORMAT = 1

Fix = Literal["merge", "filter", "rotate", "normalise", "study", "study-balanced", "train"]
FixVerdict = Literal["gain", "undecided", "loses_calls", "may_lose_calls", "wrong_picks", "confuses"]


class RequestPrice(TypedDict):
    """For one request, on average, with a selector's own request included. None stands for not measured."""

    no_pick: float  # a share of the audit's requests
    valid_calls: EstimateJson | None  # the share that call one of the query's cluster, with arguments that fit
    probe_valid_calls: EstimateJson | None  # the same share of the probes
    wrong_picks: EstimateJson | None  # the share of probes in which a distractor was picked
    valid_arguments: float | None  # the share of calls that fit their tool's schema
    extra_calls: float  # to a selector
    fallbacks: float  # the share of requests in which the selector kept nothing, so that all was offered
    tokens: float | None
    cost_usd: float | None
    model_seconds: float | None
    own_seconds: float  # that the method itself took


class CallChanges(TypedDict):
    """From before the method, on the same requests. None stands for not measured."""

    calls_change: EstimateJson | None  # in the share that call one of the query's cluster, whatever the arguments
    valid_calls_change: EstimateJson | None
    probe_valid_calls_change: EstimateJson | None
    wrong_picks_change: EstimateJson | None


class NearMisses(TypedDict):
    """Accuracy on rows of the confusion benchmark."""

    rows: int
    before: EstimateJson | None
    after: EstimateJson | None
    change: EstimateJson


class GreedyChoice(TypedDict):
    """The audits at temperature 0."""

    before: AuditReport
    after: AuditReport
    change: PairedChange | None


class TrainedAdapter(TypedDict):
    folder: str
    temperature: float  # at which it evens the shares out
    lists: int
    clusters: list[str]  # that it was trained on
    left_out: list[str]  # because they overlap the audited ones
    near_misses: NearMisses | None
    greedy: GreedyChoice | None  # None if the audit samples


class FixResult(RequestPrice, CallChanges):
    label: str
    audit: AuditReport
    change: PairedChange | None  # from the audit before; None if no query has a pick in both
    verdict: FixVerdict
    adapter: NotRequired[TrainedAdapter]  # only for train


class DraftedGateway(TypedDict):
    file: str
    doubts: list[str]  # what the draft marks as unsure


class MitigationReport(TypedDict):
    format: int
    kind: Literal["mitigation"]
    before: AuditReport
    after: AuditReport  # of the first method, which is the one to deploy
    price_before: RequestPrice
    methods: dict[Fix, FixResult]
    probes: int  # requests that offered distractors
    weights: dict[str, float]  # target weights by tool id; empty if they are equal
    snippet: str  # the Python that deploys the first method other than merge and train; empty if there is none
    gateway: DraftedGateway | None  # what deploys merge


class FilterRates(TypedDict):
    """A rate is None where it has nothing to be a share of."""

    items: int
    precision: float | None  # the share of kept tools that are able
    recall: float | None  # the share of able tools that are kept
    exact: float | None  # the share of items in which just the able tools are kept


class KeepRate(TypedDict):
    cluster: str
    tool: str
    offered: int  # items in which it was able
    kept: float  # the share of those


class FilterScores(TypedDict):
    overall: FilterRates
    per_k: dict[str, FilterRates]  # by the number of able tools
    keep_rates: list[KeepRate]  # the lowest first
    unanswered: int  # items without a prediction, which are not scored
    invented: int  # names that were not on offer
    empty: int  # items in which nothing was kept


class FilterReport(FilterScores):
    format: int
    kind: Literal["filter"]
    filter: str  # the model, the file of predictions, or "The CPU filter"
