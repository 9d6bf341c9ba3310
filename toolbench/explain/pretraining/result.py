"""What the pre-training experiment reports."""

from collections.abc import Mapping
from typing import Literal

from typing_extensions import TypedDict

from toolbench.bias.result import Delta, ShareChange
from toolbench.core.types import Json

FORMAT = 1

ArmName = Literal["target", "control"]
"""What an adapter's corpus is about: the target tool, or an unrelated one."""


class CheckpointScores(TypedDict):
    """The audit after some steps of training. Shares and intervals are empty without picks."""

    step: int
    tool_share: dict[str, float]  # by tool id
    tool_interval: dict[str, list[float]]  # low and high
    delta_api: Delta | None
    picks: int
    trials: int
    queries: int  # with a pick
    change: ShareChange | None  # in the target's share since step 0


class TrainedArm(TypedDict):
    documents: int
    tokens: int
    losses: list[float]  # of each step
    checkpoints: list[CheckpointScores]  # the first is the untrained model


class BeyondControl(TypedDict):
    step: int
    change: ShareChange | None  # the target's share in its own arm, less that in the control; None without picks


class PretrainingReport(TypedDict):
    format: int
    kind: Literal["pretraining"]
    settings: Json  # `model`, and the untrained audit's condition in the provider's words
    cluster: str
    target: str  # the tool's id
    writer: str  # where the documents came from
    recipe: Mapping[str, object]  # the fields of the training's Recipe
    arms: dict[ArmName, TrainedArm]
    beyond_control: list[BeyondControl]
    failed: int  # trials, over all the audits
    warnings: list[str]
