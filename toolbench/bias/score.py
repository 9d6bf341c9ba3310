"""The report of an audit, from its run folder alone, and that of picks which were recorded elsewhere."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

from toolbench.bias.cautions import audit_notes, audit_warnings, score_warnings
from toolbench.bias.changes import damage_warnings
from toolbench.bias.clusters import Cluster
from toolbench.bias.design import Design
from toolbench.bias.manifest import AuditIdentity, AuditSession
from toolbench.bias.metrics import DEFAULT_MARGIN, score
from toolbench.bias.orderings import Ordering
from toolbench.bias.published import published_beside
from toolbench.bias.result import (
    AuditedCluster,
    AuditedTool,
    AuditReport,
    BiasScores,
    ClusterScores,
    SelectionsReport,
    UnforcedSample,
)
from toolbench.bias.retrieval.score import score_retrieval
from toolbench.bias.retrieval.stored import SUBFOLDER, StoredSearches
from toolbench.bias.selections import Roster, Selections, tally_up
from toolbench.bias.stickiness import score_conversations
from toolbench.bias.stopping import StopRule
from toolbench.bias.tally import Tally
from toolbench.bias.unseen import UnseenCounter
from toolbench.bias.view import describe
from toolbench.core.errors import InputError
from toolbench.core.store import Run, is_run
from toolbench.core.types import Trial, by_wire_name
from toolbench.models.base import scoring_of
from toolbench.report.document import Document
from toolbench.runner.summary import Summary

FORMAT = 1


class AuditScorer:
    """Reports one audit. Several go side by side through `comparison`."""

    def __init__(self, margin: float = DEFAULT_MARGIN) -> None:
        self.margin = margin

    def score(self, runs: Sequence[Path]) -> AuditReport:
        [folder] = runs
        return score_run(folder, self.margin)

    def view(self, result: AuditReport) -> Document:
        return describe(result)


def open_audit(folder: Path) -> tuple[Run, Design]:
    run = Run(folder)
    if run.kind != "bias":
        raise InputError(f"{folder} is not the folder of an audit")

    design = Design.from_json(run.identity_as(AuditIdentity), folder / "manifest.json")
    return run, design


def ordering_of(folder: Path | None) -> Ordering | None:
    """That of the audit in this folder, if it holds one."""
    if not folder or not is_run(folder):
        return None
    _, design = open_audit(folder)
    return design.ordering


def tallies(design: Design, trials: Iterable[Trial]) -> list[Tally]:
    return tally_up(_rosters(design), trials)


def score_run(folder: Path | str, margin: float = DEFAULT_MARGIN) -> AuditReport:
    """The contents of report.json, from every trial that the folder holds."""
    run, design = open_audit(Path(folder))
    model = run.identity_as(AuditIdentity)["model"]
    sessions = run.sessions_as(AuditSession)
    latest = sessions[-1]

    summary = Summary(model["name"])
    rosters = _rosters(design)
    unseen = UnseenCounter(rosters)
    stored: set[str] = set()

    def counted_trials() -> Iterator[Trial]:
        """The log is read once, and never held in memory."""
        for trial in design.as_scored(run.trials):
            summary.add(trial)
            unseen.add(trial)
            stored.add(trial.key)
            yield trial

    counted = tally_up(rosters, counted_trials())
    scores = score(counted, margin, StopRule(until=latest.get("until")).level(counted))
    if scoring_of(model) != "whole":
        _forget_mass(scores)
    clusters = zip(scores["clusters"], design.benchmark.clusters, strict=True)
    asked = _asked_keys(design, latest)

    retrieval = None
    if design.retrieved:
        searches = StoredSearches.read(run.folder / SUBFOLDER)
        retrieval = score_retrieval(searches, margin, run.trials)
        asked -= searches.fruitless()

    report: AuditReport = {
        "format": FORMAT,
        "kind": "bias",
        "model": model,
        "location": latest["location"],
        "ordering": design.ordering,
        "seed": design.seed,
        "system_prompt": design.system_prompt,
        "complete": asked <= stored and not summary.outcomes["error"],
        "stopped": latest.get("stopped"),
        "until": latest.get("until"),
        "stopped_early": "met_after" in latest or "precise_after" in latest,
        "trials": len(stored),
        "not_run": len(asked - stored),
        **summary.to_json(),
        "scoring": scoring_of(model),
        "unforced": _unforced_sample(run),
        "unseen_mass": unseen.to_json(),
        "retrieval": retrieval,
        **scores,
        "clusters": [_with_tools(entry, cluster, bool(design.any_script)) for entry, cluster in clusters],
        **score_conversations(rosters, counted),
        "study": published_beside(rosters),
        "warnings": [],
        "notes": [],
        "gate": None,
    }
    report["warnings"] = [*damage_warnings(design), *audit_warnings(report, sessions), *summary.warnings()]
    report["warnings"] += _unforced_failures(run)
    report["notes"] = audit_notes(
        design, sessions, complete=report["complete"], asked=len(asked), unasked=len(stored - asked)
    )
    if retrieval:
        report["warnings"] += retrieval["warnings"]
        report["notes"] += retrieval["notes"]
    return report


def score_selections(selections: Selections, margin: float = DEFAULT_MARGIN) -> SelectionsReport:
    """A report in the shape of an audit's, less what only a run folder knows."""
    summary = Summary(selections.settings["model"])
    for trial in selections.trials:
        summary.add(trial)

    counted = selections.tallies()
    scores = score(counted, margin, selections.level(counted))
    if selections.settings.get("scoring") != "whole":
        _forget_mass(scores)

    report: SelectionsReport = {
        "format": FORMAT,
        "kind": "selections",
        "source": selections.source,
        "origin": selections.origin,
        "settings": selections.settings,
        "audit_command": selections.audit_command,
        "call_shares": list(selections.call_shares),
        "repeats": len(selections.runs),
        "trials": summary.outcomes.total(),
        "outcomes": summary.to_json()["outcomes"],
        "causes": dict(summary.errors.most_common()),
        **scores,
        **score_conversations(selections.rosters, counted),
        "study": published_beside(selections.rosters),
        "warnings": [],
        "notes": [],
        "gate": None,
    }
    by_group = {shares["group"]: shares["tool_share"] for shares in selections.call_shares}
    for cluster in report["clusters"]:
        cluster["tool_share"] = cluster["tool_share"] or by_group.get(cluster["id"], {})

    warnings = [*score_warnings(report), *summary.several_calls(), *selections.warnings]
    report["warnings"] = list(dict.fromkeys(warnings))
    return report


def _forget_mass(scores: BiasScores) -> None:
    """Masked probabilities add up to 1 whatever the model would have written."""
    scores["offered_mass"] = None
    for cluster in scores["clusters"]:
        cluster["offered_mass"] = None


def _rosters(design: Design) -> list[Roster]:
    return [Roster.of(cluster) for cluster in design.benchmark.clusters]


def _asked_keys(design: Design, session: AuditSession) -> set[str]:
    unedited = replace(design, perturbation=None, offers=None)  # it has the same keys, and is quicker to lay out
    if "met_after" in session:
        return {case.key for case in unedited.schedule(session["limit"]).up_to(session["met_after"])}

    rounds = unedited.rounds(session["limit"])
    asked = rounds[: session.get("precise_after")]
    return {case.key for case in chain(*asked)}


def _unforced_sample(run: Run) -> UnforcedSample | None:
    outcomes = [trial.outcome for trial in run.log("unforced") if trial.outcome != "error"]
    if not outcomes:
        return None
    return {"trials": len(outcomes), "picked": outcomes.count("picked")}


def _unforced_failures(run: Run) -> list[str]:
    """A server may give probabilities and yet refuse tool calls."""
    errors = [trial.error for trial in run.log("unforced") if trial.error]
    if not errors:
        return []
    return [f"Of the free replies that show whether the model calls unforced, {len(errors)} failed: {errors[0]}"]


def _with_tools(scores: ClusterScores, cluster: Cluster, any_script: bool) -> AuditedCluster:
    sent_as = {tool.id: name for name, tool in by_wire_name(cluster.offered(), any_script).items()}
    tools = [AuditedTool(id=tool.id, name=tool.name, sent_as=sent_as[tool.id]) for tool in cluster.tools]
    return {**scores, "tools": tools, "others": len(cluster.others)}
