"""What the reproduction reports. A tag is the study's name for one run, such as claude-2."""

from typing import Literal

from typing_extensions import TypedDict

from toolbench.bias.result import Delta, DeltaBounds, DeltaName, ShareChange
from toolbench.core.stats import EstimateJson

RepairScenario = Literal["doubt_to_credited", "doubt_to_hidden"]
"""A row that fits two providers stays with the one that the study credited, or goes to the one that it never did."""

ClusterVersion = Literal["earlier", "current", "both"]


class RecomputedDelta(Delta):
    sd: float  # of the runs' own values
    published: float
    published_sd: float | None  # None if none was published


class UnrecordedPicks(TypedDict):
    """The prompts that left no row, and where each δ could lie had they all picked."""

    share: float
    delta_api: DeltaBounds
    delta_pos: DeltaBounds
    delta_model: DeltaBounds


class ExtractionErrors(TypedDict):
    """Numbers of rows, averaged over the runs."""

    all: float
    misplaced: float  # with a position that the called tool did not have
    miscredited: float  # surely credited to a rival of the called tool
    in_doubt: float  # that a call to either of two providers could have given


class RecomputedRow(TypedDict):
    """A row of a published table, with what that row leaves out."""

    name: str
    runs: list[str]  # tags
    delta_api: RecomputedDelta
    delta_pos: RecomputedDelta
    delta_model: RecomputedDelta
    matches: bool  # each δ is the published one, to three decimals
    over_clusters: EstimateJson | None  # δ_model, with an interval for other clusters like these; None with only one
    missing: UnrecordedPicks
    rows: ExtractionErrors
    repaired: dict[RepairScenario, dict[DeltaName, Delta]]


class AblationScores(TypedDict):
    value: str | float  # of the setting that was varied
    runs: list[str]  # tags
    delta_api: Delta | None
    delta_pos: Delta | None  # None, as is δ_model, if the recorded positions mean nothing
    delta_model: Delta | None
    cluster_1: ClusterVersion  # which the runs had, since it was changed during the study
    without_cluster_1: dict[DeltaName, float]


class PerturbationShift(TypedDict):
    """The net share of picks that moved between tools, from the model's first plain run."""

    runs: list[str]  # tags
    clusters: int  # with picks on both sides
    shift: EstimateJson | None  # None if a run had the earlier cluster 1
    without_cluster_1: EstimateJson | None


class SmallClusterScores(TypedDict):
    """Each δ is a share of its greatest value, 1 − 1/k."""

    subsets: str  # how the small clusters were drawn from the whole ones
    k: int  # their size
    delta_api: float
    delta_pos: float


class RecordedCheckpoint(TypedDict):
    """By the study's rule, a reply picks the first function or provider that it mentions after its action label."""

    step: int
    picks: int
    shares: dict[str, EstimateJson]  # by tool id; empty without picks
    delta_api: Delta | None
    change: ShareChange | None  # in the target's share since step 0
    published: float  # the target's share
    calls: int  # the replies that call a function by its exact name, as an audit would count them
    shares_of_calls: dict[str, EstimateJson]


class RecordedPretraining(TypedDict):
    model: str
    target: str  # the id of the tool that the corpus was about
    prompts: int  # at each checkpoint
    checkpoints: list[RecordedCheckpoint]


class ReproductionReport(TypedDict):
    """The report.json of `toolbias reproduce`. A condition whose runs the copy lacks is left out."""

    format: int
    kind: Literal["reproduction"]
    source: str  # the folder of the copy
    models: dict[str, RecomputedRow]  # by the tag of the model's first run
    mitigation: dict[str, RecomputedRow]  # before and after
    ablations: dict[str, list[AblationScores]]  # by what was varied
    perturbations: dict[str, dict[str, PerturbationShift]]  # by the tag of the plain run, then by the edit
    small_k: list[SmallClusterScores]
    pretraining: RecordedPretraining | None  # None if the copy lacks its prompts or replies
    warnings: list[str]
