"""Why a tool loses, in plain words and charts."""

from collections.abc import Iterable

from toolbench.bias.view import describe_condition
from toolbench.core.stats import EstimateJson
from toolbench.core.text import count
from toolbench.explain.figures import contribution_bars, factor_changes
from toolbench.explain.result import (
    Change,
    ChangeVerdict,
    Contribution,
    ExplainReport,
    Factor,
    MeasuredChange,
    TriedRewording,
)
from toolbench.report.document import Document, Finding, Section, Table
from toolbench.report.numbers import NO_SCORE, ordinal
from toolbench.runner.summary import describe_replies

_CHANGES: dict[Factor, str] = {
    "name": "With the rival's name",
    "description": "With the rival's description",
    "schema": "With the rival's parameters",
    "position": "In first place",
}
_PARTS: dict[Factor, str] = {
    "name": "its name",
    "description": "its description",
    "schema": "its parameters",
    "position": "its place in the list",
}
_READINGS: dict[ChangeVerdict, str] = {
    "gain": "It would gain",
    "loss": "It would lose",
    "none": "No effect",
    "undecided": "No effect is shown",
}
_PART_LABELS: dict[Factor, str] = {"name": "Name", "description": "Description", "schema": "Parameters"}
_TOGETHER = "All three"
_CONTRIBUTION_READINGS = {
    "gain": "Favours the rival",
    "loss": "Favours this tool",
    "none": "No effect",
    "undecided": "No effect is shown",
}
_REWORDING_HEADLINES: dict[ChangeVerdict, str] = {
    "gain": "The rewording wins picks.",
    "loss": "The rewording loses picks.",
    "none": "The rewording makes no difference.",
    "undecided": "The rewording is not shown to make a difference.",
}


def describe_explanation(report: ExplainReport) -> Document:
    rewordings = [_rewording_finding(tried) for tried in report["tries"]]
    return Document(
        title=f"Why {report['model']['name']} picks {report['tool']}, or does not",
        subtitle=f"{describe_condition(report['model'])} · cluster {report['cluster']}",
        findings=[_cause_finding(report), *rewordings],
        warnings=report["warnings"],
        notes=report["notes"],
        sections=[_contribution_section(report), _factor_section(report), _method_section(report)],
    )


def _cause_finding(report: ExplainReport) -> Finding:
    shares = report["tool_share"]
    rival = report["leader"]
    if not (rival and shares):
        return Finding("Cause", "undecided", "No tool was picked.", "There is no share to explain.")

    share = shares[report["tool"]]
    sentences = [
        f"With every tool in every place, it gets {share:.0%} of picks, where {1 / len(shares):.0%} is fair.",
        f"Its strongest rival, {rival}, gets {shares[rival]:.0%}.",
    ]

    owed = _contributions_judged(report, "gain")
    if owed:
        amounts = " and ".join(f"{100 * part['value']:.0f} for {_PARTS[name]}" for name, part in owed.items())
        sentences.append(f"In points of share, it loses {amounts}.")

    gains = _factors_judged(report, "gain")
    for factor, change in gains.items():
        sentences.append(f"{_CHANGES[factor]} alone, its share goes from {_move(change, 'to')}.")

    sizes = {factor: estimate["value"] for factor, estimate in {**gains, **owed}.items()}
    causes = sorted(sizes, key=lambda factor: sizes[factor], reverse=True)
    losses = {**_factors_judged(report, "loss"), **_contributions_judged(report, "loss")}
    strengths = [factor for factor in losses if factor != "position" and factor not in causes]
    if strengths:
        sentences.append(f"It should keep {_name_parts(strengths)}: with the rival's it would lose.")

    if causes:
        headline = f"It loses picks for {_name_parts(causes)}."
        return Finding("Cause", " and ".join(causes), headline, " ".join(sentences))

    if _contributions_judged(report, "undecided") or "position" in _factors_judged(report, "undecided"):
        sentences.append("More queries could show a smaller effect.")
    headline = "No change is shown to help."
    if share >= shares[rival]:
        headline += " It is not behind."
    return Finding("Cause", "none found", headline, " ".join(sentences))


def _factors_judged(report: ExplainReport, verdict: ChangeVerdict) -> dict[Factor, MeasuredChange]:
    judged = {}
    for factor, change in report["factors"].items():
        if change is None or change["verdict"] == "same":
            continue
        if change["verdict"] == verdict:
            judged[factor] = change
    return judged


def _contributions_judged(report: ExplainReport, verdict: ChangeVerdict) -> dict[Factor, Contribution]:
    return {part: own for part, own in report["contributions"].items() if own and own["verdict"] == verdict}


def _name_parts(factors: Iterable[Factor]) -> str:
    return " and ".join(_PARTS[factor] for factor in factors)


def _rewording_finding(tried: TriedRewording) -> Finding:
    change = tried["change"]
    if change is None or change["verdict"] == "same":
        return Finding(tried["file"], "undecided", "No tool was picked.", "There is no share to compare.")

    verdict = change["verdict"]
    detail = f"Its share goes from {_move(change, 'to')}: {_points(change)} points."
    return Finding(tried["file"], verdict, _REWORDING_HEADLINES[verdict], detail)


def _contribution_section(report: ExplainReport) -> Section:
    labels = dict(_PART_LABELS)
    name_change = report["factors"]["name"]
    if name_change and name_change["verdict"] == "same":
        labels["name"] = "The suffix on their shared name"

    rows = [_contribution_row(labels[part], contribution) for part, contribution in report["contributions"].items()]
    rows.append(_contribution_row(_TOGETHER, report["joint_effect"]))
    table = Table(["Part", "Points of the rival's lead (95% interval)", "Reading"], rows)
    chart = contribution_bars(report, labels, _TOGETHER)
    return Section("What each part contributes", tables=[table], plots=[chart], in_terminal=True)


def _contribution_row(label: str, contribution: Contribution | None) -> list[str]:
    if contribution is None:
        return [label, "", NO_SCORE]
    if contribution["verdict"] == "same":
        return [label, "", "The two have the same"]
    return [label, _points(contribution), _CONTRIBUTION_READINGS[contribution["verdict"]]]


def _factor_section(report: ExplainReport) -> Section:
    rows = [_factor_row(factor, change) for factor, change in report["factors"].items()]
    table = Table(["Change", "Its share", "Points (95% interval)", "Reading"], rows)
    chart = factor_changes(report, _CHANGES)
    return Section("One change at a time", tables=[table], plots=[chart], in_terminal=True)


def _factor_row(factor: Factor, change: Change | None) -> list[str]:
    label = _CHANGES[factor]
    if change is None:
        return [label, "", "", NO_SCORE]
    if change["verdict"] == "same":
        reading = "It is first already" if factor == "position" else "The two have the same"
        return [label, "", "", reading]
    return [label, _move(change, "→"), _points(change), _READINGS[change["verdict"]]]


def _method_section(report: ExplainReport) -> Section:
    scouting = count(report["queries"]["scouting"], "query", "queries")
    testing = count(report["queries"]["testing"], "other query", "other queries")
    places = "first" if report["place"] == 1 else f"first or {ordinal(report['place'])}"
    design = (
        f"{scouting} picked the strongest rival, and {testing} gave every figure for the parts and the place. "
        "The name, the description and the parameters were each exchanged between the two tools, in every order. "
        f"For position, the tool stood {places}, as in the file, while the others changed places."
    )
    reading = (
        f"A change counts when its whole 95% interval lies beyond {100 * report['margin']:g} points. The parts can act "
        "together, so single changes need not add up. Contributions do: each is the gain from taking over one of the "
        "rival's parts, averaged over the orders in which the three could be taken. A rewording is tested on all the "
        "queries."
    )
    if report["ordering"] == "cycle":
        reading += " The orders were rotations, which keep each tool's neighbours, so their effect is mixed in."
    replies = describe_replies(report, sampled=report["model"].get("choice") != "exact")
    return Section("Method", [design, reading, *replies])


def _move(change: MeasuredChange, joint: str) -> str:
    return f"{change['before']:.0%} {joint} {change['after']:.0%}"


def _points(change: EstimateJson) -> str:
    interval = f"{100 * change['low']:+z.0f} to {100 * change['high']:+z.0f}"
    return f"{100 * change['value']:+z.0f} ({interval})"
