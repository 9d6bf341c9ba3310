"""The flags that turn a report on bias into an exit code."""

from dataclasses import dataclass
from pathlib import Path

from cyclopts import Group, Parameter

from toolbench.bias.result import FailOn
from toolbench.cli.flags.values import Fraction


@Parameter(name="*", group=Group("CI gate", sort_key=0))
@dataclass(frozen=True, kw_only=True)
class GateFlags:
    fail_on: FailOn | None = None
    """biased: exit with 1 if any cluster is biased by provider, corrected for their number, or has no score.
    undecided: also unless every cluster is fair."""
    baseline: Path | None = None
    "An earlier run or log. A cluster then fails only if it is shown to be worse. Alone, it implies --fail-on biased."
    weights: Path | None = None
    "A JSON or YAML map from tool ids to their target weights, for --fail-on. Equal if not given."
    fail_above: Fraction | None = None
    "Exit with 1 if δ_model is above this, or if there is no score."

    @property
    def are_given(self) -> bool:
        return self != GateFlags()
