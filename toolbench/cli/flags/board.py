"""The flags that say how configurations are ranked, and the dashboard that they lead to."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from cyclopts import Group, Parameter

from toolbench.bias import score_run
from toolbench.bias.sources.reading import records
from toolbench.cli.flags.values import Fraction
from toolbench.cli.shell import DONE, GATE_FAILED, complain, publish, stop_incomplete
from toolbench.core.errors import InputError
from toolbench.core.store import Run, is_run
from toolbench.core.types import Json
from toolbench.cost.board import Rules, by_rule, leaderboard, subject
from toolbench.cost.score import Score
from toolbench.cost.view import describe_costs


@Parameter(name="*", group=Group("Cost leaderboard", sort_key=0))
@dataclass(frozen=True, kw_only=True)
class BoardFlags:
    score: Score = "strict"
    "The score to rank by. The strict one fails a reply with surplus calls."
    min_accuracy: Fraction = 0.0
    "Rank only the configurations that reach this accuracy, and exit with 1 if none does."

    def rules(self, audits: Sequence[Path]) -> Rules:
        biases: Json = {}
        for path in runs_of("bias", audits):
            if (name := subject(Run(path).identity["model"])) in biases:
                raise InputError(f"{path}: is a second audit of {name}, and only one can stand beside its cost")
            biases[name] = score_run(path)["delta_model"]
        return Rules(self.score, self.min_accuracy, biases)


def runs_of(kind: str, sources: Sequence[Path]) -> list[Path]:
    for path in (paths := records(sources)):
        if not is_run(path) or Run(path).identity.get("kind") != kind:
            raise InputError(f"{path}: not a run of toolbias {'audit' if kind == 'bias' else kind}")
    return [path.resolve() for path in paths]


def publish_costs(runs: Sequence[Path], rules: Rules, earlier: Sequence[Path], folder: Path, figures: bool) -> Json:
    report = leaderboard([run.resolve() for run in runs], rules, earlier)
    publish(folder, report, describe_costs(report), figures)
    return report


def gate(report: Json) -> int:
    if report["min_accuracy"] and not report["complete"]:
        return stop_incomplete("--min-accuracy cannot be judged on a part of the tasks", 0)
    found = [by_rule(config, report["score"])["accuracy"] for config in report["configs"].values()]
    if (best := max((each["value"] for each in found if each), default=0)) < report["min_accuracy"]:
        complain(f"--min-accuracy {report['min_accuracy']:g} failed: the best {report['score']} accuracy is {best:.3f}")
        return GATE_FAILED
    return DONE
