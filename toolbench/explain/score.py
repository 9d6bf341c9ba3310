"""The report of an explanation, from its run folder alone."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import get_args

from toolbench.bias.clusters import parse_benchmark
from toolbench.bias.metrics import DEFAULT_MARGIN, score
from toolbench.bias.paired import share_change
from toolbench.bias.result import ClusterScores, ShareChange
from toolbench.bias.selections import Roster, Selections
from toolbench.core.files import validate
from toolbench.core.store import Run
from toolbench.core.text import count
from toolbench.core.types import Case, Trial
from toolbench.explain.experiment import Contrast, Experiment, Offering
from toolbench.explain.manifest import ExplainIdentity, ExplainSession
from toolbench.explain.result import FORMAT, Change, ChangeVerdict, ExplainReport, Factor, TriedRewording
from toolbench.explain.view import describe_explanation
from toolbench.report.document import Document
from toolbench.runner.summary import Summary


class ExplainScorer:
    def __init__(self, margin: float = DEFAULT_MARGIN) -> None:
        self.margin = margin

    def score(self, runs: Sequence[Path]) -> ExplainReport:
        [folder] = runs
        return score_explanation(folder, self.margin)

    def view(self, result: ExplainReport) -> Document:
        return describe_explanation(result)


class ExperimentTrials:
    """A run's trials, read as the answers to an experiment."""

    def __init__(self, experiment: Experiment, run: Run) -> None:
        self._experiment = experiment
        self._by_key = {trial.key: trial for trial in run.trials}

    def answering(self, cases: Iterable[Case]) -> list[Trial]:
        return [self._by_key[case.key] for case in cases if case.key in self._by_key]

    def scores(self, offering: Offering) -> ClusterScores:
        tallies = self._selections(offering).tallies()
        [cluster] = score(tallies)["clusters"]
        return cluster

    def leader(self) -> str | None:
        """The most chosen rival."""
        shares = self.scores(self._experiment.scouting)["tool_share"]
        rivals = [tool for tool in shares if tool != self._experiment.tool]
        return max(rivals, key=lambda tool: shares[tool], default=None)

    def factors(self, leader: str | None, margin: float) -> dict[Factor, Change | None]:
        if not leader:
            return dict.fromkeys(get_args(Factor))
        contrasts = self._experiment.factors(leader)
        return {factor: self._change(contrast, margin) for factor, contrast in contrasts.items()}

    def tries(self, margin: float) -> list[TriedRewording]:
        tries: list[TriedRewording] = []
        for rewording in self._experiment.rewordings:
            change = self._change(self._experiment.trying(rewording), margin)
            tries.append({"file": rewording.file, "change": change})
        return tries

    def _change(self, contrast: Contrast, margin: float) -> Change | None:
        if contrast.is_empty:
            return {"value": 0.0, "low": 0.0, "high": 0.0, "verdict": "same"}

        target = {self._experiment.cluster.id: self._experiment.tool}
        change = share_change(self._selections(contrast.before), self._selections(contrast.after), target)
        if not change:
            return None
        return {**change, "verdict": _verdict(change, margin)}

    def _selections(self, offering: Offering) -> Selections:
        trials = self.answering(self._experiment.cases([offering]))
        roster = Roster.of(self._experiment.cluster)
        return Selections(source="", origin="", settings={}, rosters=[roster], runs=[trials])


def score_explanation(folder: Path, margin: float = DEFAULT_MARGIN) -> ExplainReport:
    """The contents of report.json, for what the latest command asked."""
    run = Run(folder)
    identity = run.identity_as(ExplainIdentity)
    latest = validate(ExplainSession, run.sessions[-1], folder / "manifest.json")
    [cluster] = parse_benchmark(identity["benchmark"], folder).clusters
    experiment = Experiment(cluster, identity["tool"], identity["system_prompt"], latest["limit"], latest["rewordings"])

    trials = ExperimentTrials(experiment, run)
    leader = trials.leader()
    unchanged = trials.scores(experiment.testing)

    asked = experiment.all_cases(leader)
    answers = trials.answering(asked)
    summary = Summary(identity["model"]["name"])
    for trial in answers:
        summary.add(trial)

    report: ExplainReport = {
        "format": FORMAT,
        "kind": "explain",
        "model": identity["model"],
        "cluster": cluster.id,
        "tool": experiment.tool,
        "leader": leader,
        "place": experiment.index + 1,
        "margin": margin,
        "queries": {"scouting": len(experiment.scouting.queries), "testing": len(experiment.testing.queries)},
        "tool_share": unchanged["tool_share"],
        "tool_interval": unchanged["tool_interval"],
        "factors": trials.factors(leader, margin),
        "tries": trials.tries(margin),
        "stopped": latest.get("stopped"),
        "not_run": len(asked) - len(answers),
        **summary.to_json(),
        "notes": latest.get("notes", []),
        "warnings": [],
    }
    report["warnings"] = [*_warnings(report), *summary.warnings()]
    return report


def _verdict(change: ShareChange, margin: float) -> ChangeVerdict:
    if change["low"] > margin or change["high"] < -margin:
        return "gain" if change["value"] > 0 else "loss"
    if -margin <= change["low"] and change["high"] <= margin:
        return "none"
    return "undecided"


def _warnings(report: ExplainReport) -> Iterator[str]:
    if report["not_run"]:
        yield f"The run is incomplete: {count(report['not_run'], 'trial')} did not run."

    trials = sum(report["outcomes"].values())
    missing = trials - report["outcomes"]["picked"]
    if missing:
        yield f"{missing:,} of {count(trials, 'trial')} picked nothing. The shares describe the rest."
