"""The flags that say how configurations are ranked, and the exit code that they lead to."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from cyclopts import Group, Parameter

from toolbench.bias import score_run
from toolbench.bias.sources.reading import records
from toolbench.cli.flags.values import Fraction
from toolbench.cli.shell import DONE, GATE_FAILED, complain, stop_incomplete
from toolbench.core.errors import InputError
from toolbench.core.store import Run, is_run
from toolbench.cost.board import RankingRules, audit_subject
from toolbench.cost.result import CostResult, ScoreRule, accuracy_by


@Parameter(name="*", group=Group("Cost leaderboard", sort_key=0))
@dataclass(frozen=True, kw_only=True)
class BoardFlags:
    score: ScoreRule = "strict"
    "The score to rank by. The strict one fails a reply with surplus calls."
    min_accuracy: Fraction = 0.0
    "Rank only the configurations that reach this accuracy, and exit with 1 if none does."

    def rules(self, audits: Sequence[Path]) -> RankingRules:
        biases = {}
        for path in runs_of("bias", audits):
            audit = score_run(path)
            subject = audit_subject(audit["model"])
            if subject in biases:
                raise InputError(f"{path}: is a second audit of {subject}, and only one can stand beside its cost")
            biases[subject] = audit["delta_model"]
        return RankingRules(self.score, self.min_accuracy, biases)


def runs_of(kind: str, sources: Sequence[Path]) -> list[Path]:
    """The run folders in `sources`, which must all be of this kind."""
    command = "audit" if kind == "bias" else kind
    paths = records(sources)
    for path in paths:
        if not is_run(path) or Run(path).kind != kind:
            raise InputError(f"{path}: not a run of toolbias {command}")
    return [path.resolve() for path in paths]


def accuracy_gate(result: CostResult) -> int:
    """The exit code that --min-accuracy asks for."""
    minimum = result["min_accuracy"]
    if minimum and not result["complete"]:
        return stop_incomplete("--min-accuracy cannot be judged on a part of the tasks", 0)

    rule = result["score"]
    best = max(accuracy_by(rule, config) for config in result["configs"].values())
    if best < minimum:
        complain(f"--min-accuracy {minimum:g} failed: the best {rule} accuracy is {best:.3f}")
        return GATE_FAILED
    return DONE
