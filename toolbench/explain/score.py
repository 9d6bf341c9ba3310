"""The report of an explanation, from its run folder alone."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, get_args

from toolbench.bias.clusters import parse_benchmark
from toolbench.bias.effects import fit_together
from toolbench.bias.metrics import DEFAULT_MARGIN, score
from toolbench.bias.paired import share_change
from toolbench.bias.result import ClusterScores
from toolbench.bias.selections import Roster, Selections, tally_up
from toolbench.core.files import validate
from toolbench.core.stats import TAIL, EstimateJson, Shares
from toolbench.core.store import Run
from toolbench.core.text import count
from toolbench.core.types import Case, Trial
from toolbench.explain.contributions import UNSEEN_TAIL, WHOLE_GAP, Exchanged, GapWeights, shapley_weights, sum_of_gaps
from toolbench.explain.experiment import Contrast, Experiment, Offering
from toolbench.explain.manifest import ExplainIdentity, ExplainSession
from toolbench.explain.result import (
    FORMAT,
    Change,
    ChangeVerdict,
    Contribution,
    ExplainReport,
    Factor,
    Part,
    TriedRewording,
)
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


class Factorial(NamedTuple):
    contributions: dict[Part, Contribution | None]
    joint_effect: Contribution | None


class ExperimentTrials:
    """A run's trials, read as the answers to an experiment."""

    def __init__(self, experiment: Experiment, trials: Iterable[Trial]) -> None:
        self._experiment = experiment
        self._by_key = {trial.key: trial for trial in trials}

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

    def factorial(self, leader: str | None, margin: float) -> Factorial:
        unmeasured = Factorial(dict.fromkeys(get_args(Part)), None)
        if not leader:
            return unmeasured

        exchanges = self._experiment.exchanges(leader)
        differing = [part for part, contrast in exchanges.items() if not contrast.is_empty]
        offerings: dict[Exchanged, Offering] = {part: exchanges[part].after for part in differing}
        shares = self._paired_shares({"nothing": self._experiment.testing, **offerings})
        if not shares:
            return unmeasured

        ids = [tool.id for tool in self._experiment.cluster.tools]

        def measured(weights: GapWeights | None) -> Contribution:
            if not weights:
                return {"value": 0.0, "low": 0.0, "high": 0.0, "verdict": "same"}
            estimate = sum_of_gaps(weights, shares, self._experiment.index, ids.index(leader)).to_json()
            return {**estimate, "verdict": _verdict(estimate, margin)}

        weights = shapley_weights(differing)
        return Factorial({part: measured(weights.get(part)) for part in exchanges}, measured(WHOLE_GAP))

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
        unseen_tail = TAIL if self._experiment.ordering == "cycle" else UNSEEN_TAIL  # as the first release had it
        change = share_change(self._selections(contrast.before), self._selections(contrast.after), target, unseen_tail)
        if not change:
            return None
        return {**change, "verdict": _verdict(change, margin)}

    def _paired_shares(self, offerings: Mapping[Exchanged, Offering]) -> dict[Exchanged, Shares] | None:
        """The tools' shares in each, on the queries that all were asked. None if one of them has no pick."""
        answers = [self.answering(self._experiment.cases([offering])) for offering in offerings.values()]
        shared = set.intersection(*({trial.query_id for trial in trials} for trials in answers))

        roster = Roster.of(self._experiment.cluster)
        tallies = []
        for trials in answers:
            tallies += tally_up([roster], (trial for trial in trials if trial.query_id in shared))

        shares = {}
        for exchanged, fitted in zip(offerings, fit_together(tallies), strict=True):
            if not fitted.plain:
                return None
            shares[exchanged] = fitted.plain.tool
        return shares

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
    experiment = Experiment(
        cluster=cluster,
        any_script=identity.get("any_script", False),
        tool=identity["tool"],
        system_prompt=identity["system_prompt"],
        limit=latest["limit"],
        rewordings=latest["rewordings"],
        ordering=identity.get("ordering", "cycle"),
    )

    trials = ExperimentTrials(experiment, run.trials)
    leader = trials.leader()
    unchanged = trials.scores(experiment.testing)
    factorial = trials.factorial(leader, margin)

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
        "ordering": experiment.ordering,
        "margin": margin,
        "queries": {"scouting": len(experiment.scouting.orders), "testing": len(experiment.testing.orders)},
        "tool_share": unchanged["tool_share"],
        "tool_interval": unchanged["tool_interval"],
        "factors": trials.factors(leader, margin),
        "contributions": factorial.contributions,
        "joint_effect": factorial.joint_effect,
        "tries": trials.tries(margin),
        "stopped": latest.get("stopped"),
        "not_run": len(asked) - len(answers),
        **summary.to_json(),
        "notes": latest.get("notes", []),
        "warnings": [],
    }
    report["warnings"] = [*_warnings(report, experiment), *summary.warnings()]
    return report


def _verdict(change: EstimateJson, margin: float) -> ChangeVerdict:
    if change["low"] > margin or change["high"] < -margin:
        return "gain" if change["value"] > 0 else "loss"
    if -margin <= change["low"] and change["high"] <= margin:
        return "none"
    return "undecided"


def _warnings(report: ExplainReport, experiment: Experiment) -> Iterator[str]:
    if report["leader"] and experiment.has_earlier_calls(report["leader"]):
        yield (
            "Some conversations have called the tool or its rival already. Any lead that this gives is mixed into the "
            "contributions, and not into the single changes."
        )

    if report["not_run"]:
        yield f"The run is incomplete: {count(report['not_run'], 'trial')} did not run."

    trials = sum(report["outcomes"].values())
    missing = trials - report["outcomes"]["picked"]
    if missing:
        yield f"{missing:,} of {count(trials, 'trial')} picked nothing. The shares describe the rest."
