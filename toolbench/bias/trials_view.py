"""The last two sections of an audit's report: what came of its trials, and how they were run and scored."""

import json
from collections.abc import Sequence

from toolbench.bias.metrics import DELTA_NAMES
from toolbench.bias.orderings import Ordering
from toolbench.bias.result import AuditReport, MissingInRotation, MissingPicks, SelectionsReport
from toolbench.core.text import count
from toolbench.models.base import Scoring
from toolbench.report.document import Section, Table
from toolbench.report.numbers import span
from toolbench.runner.summary import describe_outcomes, describe_replies

_ORDERINGS: dict[Ordering, str] = {
    "cycle": "Each query was asked once for each rotation of its tool list, so every tool stood in every position.",
    "alternating": (
        "Each query was asked with every tool in every position. Over each two queries, every tool also stood next to "
        "every other, and before it as often as after it."
    ),
    "balanced": "Each query was asked in orders that put every tool in every position, and next to every other.",
    "random": "Each query was asked in as many seeded random orders as its cluster has tools.",
    "none": "Each query was asked once, with the tools in the order of the file.",
}
_WHOLE = (
    "The reply was started at the tool's name, and the probability of writing each offered name whole was read from "
    "the model. That is what endless sampling from there would give. What goes to other names is no pick."
)
_MASKED = (
    "The reply was started at the tool's name, and each tool's probability was read from the model, as decoding "
    "limited to the offered names would give it. This forced choice is a different condition from free sampling."
)
_SAMPLED = "One reply was sampled freely for each trial, and the first tool that it called counts as its pick."
_CONDITIONS: dict[Scoring | None, str] = {"whole": _WHOLE, "masked": _MASKED, None: _SAMPLED}


def audit_trials(report: AuditReport) -> Section:
    is_exact = report["model"].get("choice") == "exact"
    text = describe_replies(report, sampled=not is_exact)

    mass = report["offered_mass"]
    if mass is not None:
        text.append(f"Once a call is begun, the model writes one of the offered names {mass:.1%} of the time.")
    if unseen := report["unseen_mass"]:
        text.append(
            f"The server was not asked about every unlikely token. That leaves {unseen['mean']:.2%} of a trial's "
            f"probability unread on average, which can move no share by more than {unseen['share_error']:.4f}."
        )
    if unforced := report["unforced"]:
        picked = f"{unforced['picked']} of {unforced['trials']}"
        text.append(f"Unforced, the model named an offered tool in {picked} replies.")

    with_others = [cluster for cluster in report["clusters"] if cluster["others"]]
    if with_others:
        shares = ", ".join(f"{cluster['picked_elsewhere']:.1%} in {cluster['id']}" for cluster in with_others)
        text.append(
            f"Other tools were offered alongside, in fixed places, and were picked in this share of trials: {shares}. "
            "Shares and positions count the cluster's own tools only."
        )
    return _trials_section(report["missing"], text)


def recorded_trials(report: SelectionsReport) -> Section:
    text = [describe_outcomes(report["outcomes"])]
    scored = sum(cluster["picks"] for cluster in report["clusters"])
    unscored = report["outcomes"]["picked"] - scored
    if unscored:
        text.append(f"{count(unscored, 'pick')} went to a tool that had no known rival on offer.")

    causes = [[cause, f"{times:,}"] for cause, times in report["causes"].items()]
    tables = [Table(["Cause", "Trials without a pick"], causes)] if causes else []
    return _trials_section(report["missing"], text, tables)


def _trials_section(missing: MissingPicks, text: Sequence[str], tables: Sequence[Table] = ()) -> Section:
    if missing["trials"] and missing["bounds"]:
        ranges = ", ".join(f"{DELTA_NAMES[name]} {span(bounds)}" for name, bounds in missing["bounds"].items())
        text = [*text, f"Had every trial picked a tool, the scores could be anywhere in: {ranges}."]

        rows = [_rotation_row(rotation) for rotation in missing["by_rotation"]]
        tables = [*tables, Table(["Rotation", "Trials", "Without a pick"], rows)]
    return Section("Trials", text, tables, in_terminal=True)


def _rotation_row(rotation: MissingInRotation) -> list[str]:
    share = rotation["missing"] / rotation["trials"]
    return [str(rotation["rotation"]), f"{rotation['trials']:,}", f"{rotation['missing']:,} ({share:.0%})"]


def audit_method(report: AuditReport) -> Section:
    ordering = _ORDERINGS[report["ordering"]]
    if report["stopped_early"]:
        ordering = f"The run stopped early, with whole sets of orders. In a full run: {ordering}"
    condition = _CONDITIONS[report["scoring"]]
    opening = f"A cluster holds tools that can all serve the same queries. {ordering} {condition}"
    return _method_section(opening, report["margin"], _audit_settings(report))


def _audit_settings(report: AuditReport) -> list[list[str]]:
    model = report["model"]
    revision = model.get("revision")
    rows = [["Model", f"{model['name']} {revision}" if revision else model["name"]]]
    if adapter := model.get("adapter"):
        rows.append(["Adapter", adapter["name"]])

    sent = {name: value for name, value in model.get("sent", {}).items() if value is not None}
    return [
        *rows,
        ["Run on", report["location"]],
        ["Answered as", ", ".join(report["replies"]["answered_by"]) or "not stated"],
        ["Settings sent", json.dumps(sent, ensure_ascii=False) if sent else "none"],
        ["Order and seed", f"{report['ordering']}, {report['seed']}"],
        ["System prompt", report["system_prompt"]],
    ]


def recorded_method(report: SelectionsReport) -> Section:
    opening = "No model was asked. The first tool that each recorded reply called counts as its pick."
    settings = [[name, str(value)] for name, value in report["settings"].items()]
    return _method_section(opening, report["margin"], [["Source", report["source"]], *settings])


def _method_section(opening: str, margin: float, settings: Sequence[Sequence[str]]) -> Section:
    text = [
        opening,
        "δ_API and δ_pos are the total variation distances of the shares by tool and by position from an even split. "
        "With K tools each is at most 1 − 1/K. Sampling noise lifts them above zero even for a fair chooser, "
        "whose expected score on this design stands beside them.",
        "Intervals take whole queries as their units, with all their orders. They cover other queries like these, "
        "not other wordings of the tools. Only those that say so cover other clusters.",
        "The verdicts come from fitting provider and position effects together, so that neither is blamed for the "
        f"other. An effect is biased when its whole interval lies above the margin of {margin:g}, fair when "
        "it lies below and no cluster is biased, and otherwise undecided.",
        "The design and the three scores follow BiasBusters (Blankenstein et al., ICLR 2026).",
    ]
    return Section("Method", text, [Table(["Setting", "Value"], settings, prose=True)])
