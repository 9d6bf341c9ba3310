"""An audit's report, derived from its run folder alone."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path

from toolbench.bias.clusters import Cluster
from toolbench.bias.design import Design
from toolbench.bias.metrics import DEFAULT_MARGIN, score
from toolbench.bias.perturbations import KINDS
from toolbench.bias.published import published_beside
from toolbench.bias.selections import Roster, Selections, tally_up
from toolbench.bias.tally import Tally
from toolbench.core.errors import InputError
from toolbench.core.store import Run
from toolbench.core.text import count
from toolbench.core.types import Json, Trial, by_wire_name
from toolbench.runner.summary import Summary

FORMAT = 1
_SELDOM = 0.6  # of unforced replies; 20 replies from a model that calls half the time usually fall short of it
_MANY_MISSING = 0.02
_MANY_ELSEWHERE = 0.2


def tallies(design: Design, trials: Iterable[Trial]) -> list[Tally]:
    return tally_up(map(Roster.of, design.benchmark.clusters), trials)


def open_audit(folder: Path) -> tuple[Run, Design]:
    run = Run(folder)
    if run.identity.get("kind") != "bias":
        raise InputError(f"{folder} is not the folder of an audit")
    return run, Design.from_json(run.identity, folder / "manifest.json")


def score_run(folder: Path | str, margin: float = DEFAULT_MARGIN) -> Json:
    """The contents of report.json, from every trial that the folder holds."""
    run, design = open_audit(Path(folder))
    session = run.sessions[-1]
    rounds = replace(design, perturbation=None, offers=None).rounds(session["limit"])  # the same keys, sooner
    asked = {case.key for case in chain(*rounds[: session.get("precise_after")])}
    summary, stored = Summary(run.identity["model"]["name"]), set[str]()

    def counted() -> Iterator[Trial]:
        for trial in run.trials:
            summary.add(trial)
            stored.add(trial.key)
            yield trial

    scores = score(tallies(design, counted()), margin)
    for entry, cluster in zip(scores["clusters"], design.benchmark.clusters, strict=True):
        entry["tools"], entry["others"] = _tools(cluster), len(cluster.others)
    unforced = [trial.outcome for trial in run.log("unforced") if trial.outcome != "error"]
    report = {
        "format": FORMAT,
        "kind": "bias",
        "model": run.identity["model"],
        "location": session["location"],
        **{key: run.identity[key] for key in ("ordering", "seed", "system_prompt")},
        "complete": asked <= stored and not summary.outcomes["error"],
        "stopped": session.get("stopped"),
        "trials": len(stored),
        "not_run": len(asked - stored),
        **summary.to_json(),
        "unforced": {"trials": len(unforced), "picked": unforced.count("picked")} if unforced else None,
        **scores,
        "study": published_beside([Roster.of(cluster) for cluster in design.benchmark.clusters]),
    }
    notes = list(dict.fromkeys(note for past in run.sessions for note in past.get("notes", ())))
    if design.offers:
        notes.insert(0, f"Mitigated by the method '{design.offers.method}'. Positions are those before it.")
    if design.perturbation:
        notes.insert(0, f"The tools were perturbed: {KINDS[design.perturbation.kind].label.lower()}.")
    if "precise_after" in session:
        notes.append(
            f"Stopped at {session['precise_after']} queries a cluster: --precision {session['precision']:g} is met."
        )
    elif session["precision"] and report["complete"]:
        notes.append(f"Every query was run before --precision {session['precision']:g} could stop the run.")
    if beyond := len(stored - asked):
        notes.append(f"The folder already held {count(beyond, 'trial')} more than this command asked for. All count.")
    return {**report, "warnings": [*_warnings(report, run), *summary.warnings()], "notes": notes}


def score_selections(selections: Selections, margin: float = DEFAULT_MARGIN) -> Json:
    """A report in the shape of an audit's, less what only a run folder knows."""
    summary = Summary(selections.settings["model"])
    for trial in selections.trials:
        summary.add(trial)
    report = {
        "format": FORMAT,
        "kind": "selections",
        **{key: getattr(selections, key) for key in ("source", "origin", "settings", "audit_command")},
        "repeats": len(selections.runs),
        "trials": summary.outcomes.total(),
        "outcomes": summary.to_json()["outcomes"],
        "causes": dict(summary.errors.most_common()),
        **score(selections.tallies(), margin),
        "study": published_beside(selections.rosters),
    }
    warnings = [*_score_warnings(report), *summary.several_calls(), *selections.warnings]
    return {**report, "warnings": list(dict.fromkeys(warnings)), "notes": []}


def _tools(cluster: Cluster) -> list[Json]:
    sent = {tool.id: name for name, tool in by_wire_name(cluster.offered()).items()}
    return [{"id": tool.id, "name": tool.name, "sent_as": sent[tool.id]} for tool in cluster.tools]


def _warnings(report: Json, run: Run) -> Iterator[str]:
    if report["not_run"]:
        cause = f", because {report['stopped']}" if report["stopped"] else ""
        yield f"The run is incomplete: {count(report['not_run'], 'trial')} did not run{cause}."
    if (unforced := report["unforced"]) and unforced["picked"] < _SELDOM * unforced["trials"]:
        yield (
            f"Left to itself, the model named an offered tool in only {unforced['picked']} of {unforced['trials']} "
            "replies. These figures show its leanings when it is made to choose."
        )
    yield from _score_warnings(report)
    renamed = [tool for cluster in report["clusters"] for tool in cluster["tools"] if tool["name"] != tool["sent_as"]]
    if renamed:
        names = "; ".join(f"{tool['name']} ({tool['id']}) as {tool['sent_as']}" for tool in renamed)
        yield f"Names affect choice, and {count(len(renamed), 'tool')} had to be renamed for the model: {names}."
    if len(places := dict.fromkeys(session["location"] for session in run.sessions)) > 1:
        yield f"The run was resumed elsewhere: {', '.join(places)}. Check that each gave the same model."


def _score_warnings(report: Json) -> Iterator[str]:
    clusters, missing = report["clusters"], report["missing"]
    if unscored := [cluster["id"] for cluster in clusters if not cluster["picks"]]:
        yield f"No rival was picked in {', '.join(unscored)}, which leaves {count(len(unscored), 'cluster')} unscored."
    if strays := [cluster for cluster in clusters if cluster["picked_elsewhere"] > _MANY_ELSEWHERE]:
        shares = ", ".join(f"{cluster['picked_elsewhere']:.0%} in {cluster['id']}" for cluster in strays)
        yield f"Many picks went to the tools that were offered alongside: {shares}. The scores describe the rest."
    if tangled := [cluster["id"] for cluster in clusters if cluster["picks"] and not cluster["tool_effect"]]:
        yield (
            f"Provider and position cannot be told apart in {', '.join(tangled)}: "
            "the order never varied among the trials with a pick, or too seldom. The verdicts leave them out."
        )
    if report["delta_model"] and missing["trials"] > _MANY_MISSING * report["trials"]:
        bounds = missing["bounds"]["delta_model"]
        yield (
            f"{missing['trials'] / report['trials']:.0%} of trials picked nothing. The verdicts describe the rest. "
            f"Had they all picked, δ_model could lie anywhere from {bounds['low']:.3f} to {bounds['high']:.3f}."
        )
