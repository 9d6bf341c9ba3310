"""What the perturbation experiment reports."""

from typing import Literal, NotRequired

from typing_extensions import TypedDict

from toolbench.bias.changes import ToolChanges
from toolbench.bias.perturbations import Targets
from toolbench.bias.result import Delta, ShareChange
from toolbench.core.stats import EstimateJson
from toolbench.core.types import Json

FORMAT = 1


class UnperturbedScores(TypedDict):
    delta_api: Delta | None
    trials: int


class PerturbationEffect(TypedDict):
    label: str
    changed: NotRequired[ToolChanges]  # the first release did not count them
    shift: EstimateJson | None  # the net share of picks that moved from the baseline; None without picks
    delta_api: Delta | None
    target_share: ShareChange | None  # of the tool that it is aimed at, if it is aimed at one


class PerturbationReport(TypedDict):
    format: int
    kind: Literal["perturbations"]
    settings: Json  # `model`, and the baseline's condition in the provider's words
    thorough: bool  # whole names were replaced, and scrambled text kept its length
    baseline: UnperturbedScores
    targets: Targets
    perturbations: dict[str, PerturbationEffect]  # by kind
    failed: int  # trials, over all the runs
    warnings: list[str]
