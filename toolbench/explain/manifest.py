"""What an explanation's manifest.json holds."""

from collections.abc import Mapping
from typing import Literal, NotRequired

from pydantic import SkipValidation
from typing_extensions import TypedDict

from toolbench.bias.orderings import EvenOrdering
from toolbench.explain.rewording import Rewording
from toolbench.models.base import ModelIdentity


class ExplainIdentity(TypedDict):
    kind: Literal["explain"]
    model: SkipValidation[ModelIdentity]  # a user's own model may describe itself in any way
    tool: str
    system_prompt: str
    ordering: NotRequired[EvenOrdering]  # cycle if it is not given
    any_script: NotRequired[bool]  # only if a name was sent in another script
    benchmark: Mapping[str, object]  # the tool's cluster, as a benchmark file holds it


class ExplainSession(TypedDict):
    """One command's sitting. The last two keys are written as it ends, so one that was killed lacks them."""

    limit: int | None
    rewordings: list[Rewording]
    stopped: NotRequired[str | None]
    notes: NotRequired[list[str]]
