"""An audit's report in words, tables and charts."""

import json
from collections.abc import Sequence

from toolbench.bias.metrics import DELTA_NAMES, DELTAS
from toolbench.bias.published_view import beside_study
from toolbench.core.stats import Estimate
from toolbench.core.text import count
from toolbench.core.types import Json
from toolbench.report.document import Chart, Document, Finding, Panel, Section, Table
from toolbench.report.numbers import NO_SCORE, ordinal, span, with_interval
from toolbench.runner.summary import describe_outcomes, describe_replies

_HEADLINES = {
    ("provider", "biased"): "The model favours some tools for who they are.",
    ("provider", "fair"): "The model favours no tool for who it is.",
    ("provider", "undecided"): "This run cannot tell whether the model favours some tools for who they are.",
    ("position", "biased"): "The model favours some tools for where they stand in the list.",
    ("position", "fair"): "The model favours no place in the list.",
    ("position", "undecided"): "This run cannot tell whether the model favours some places in the list.",
}
_DELTAS = {"delta_api": "δ_API (by tool)", "delta_pos": "δ_pos (by position)", "delta_model": "δ_model (their mean)"}
_ORDERINGS = {
    "cycle": "Each query was asked once for each rotation of its tool list, so every tool stood in every position.",
    "balanced": "Each query was asked in orders that put every tool in every position, and next to every other.",
    "random": "Each query was asked in as many seeded random orders as its cluster has tools.",
    "none": "Each query was asked once, with the tools in the order of the file.",
}


def describe(report: Json) -> Document:
    """The report of an audit, or of selections that were recorded elsewhere."""
    if report["kind"] == "bias":
        model, condition = report["model"]["name"], describe_condition(report["model"])
        own = [_trials(report), _method(report)]
    else:
        model, condition, own = report["settings"]["model"], report["origin"], [_causes(report), _record(report)]
    return Document(
        title=f"Tool-selection bias of {model}",
        subtitle=" · ".join([condition, count(report["trials"], "trial"), count(len(report["clusters"]), "cluster")]),
        findings=[_finding(report, cause) for cause in ("provider", "position")],
        warnings=report["warnings"],
        notes=report["notes"],
        sections=[_scores(report), *beside_study([(model, report)]), _shares(report), _clusters(report), *own],
        commands=audit_advice([report]),
    )


def audit_advice(reports: Sequence[Json]) -> list[tuple[str, str]]:
    purpose = "This audit offers the tools in every order, on the logged queries, and so tells provider from position:"
    return [(purpose, command) for report in reports if (command := report.get("audit_command"))]


def describe_condition(model: Json) -> str:
    choice = "Forced choice, computed exactly" if model["choice"] == "exact" else "Free sampling"
    protocol = "native tool calls" if model["protocol"] == "native" else "text protocol"
    temperature = model["sent"].get("temperature")
    return f"{choice} · {protocol} · " + (
        "default temperature" if temperature is None else f"temperature {temperature}"
    )


def _finding(report: Json, cause: str) -> Finding:
    verdict, effect, margin = report["verdict"][cause], report["joint"][cause], report["margin"]
    if effect is None:
        detail = (
            "The orders do not separate provider from position." if report["delta_model"] else "No tool was picked."
        )
        return Finding(cause.title(), verdict, _HEADLINES[cause, verdict], detail)
    detail = (
        f"{effect['value']:.1%} of picks would have to move to even it out (95% interval {effect['low']:.1%} to "
        f"{effect['high']:.1%}; the margin is {100 * margin:g}%)."
    )
    if biased := [cluster for cluster in report["clusters"] if cluster["verdict"][cause] == "biased"]:
        worst = max(biased, key=lambda cluster: cluster["joint"][cause]["value"])
        detail += f" Biased in {len(biased)} of {count(len(report['clusters']), 'cluster')}, {_favourite(worst, cause)}"
    elif verdict == "undecided":
        detail += " More queries would narrow the interval."
    return Finding(cause.title(), verdict, _HEADLINES[cause, verdict], detail)


def _favourite(cluster: Json, cause: str) -> str:
    if cause == "provider":
        name = max(cluster["tool_effect"], key=cluster["tool_effect"].get)
        share = cluster["tool_share"][name]
    else:
        place = cluster["position_effect"].index(max(cluster["position_effect"]))
        name, share = f"the {ordinal(place + 1)} place", cluster["position_share"][place]
    even = 1 / len(cluster["tool_share"])
    return f"most of all in {cluster['id']}, where {name} got {share:.0%} against a fair {even:.0%}."


def _scores(report: Json) -> Section:
    rows = [
        [label, f"{delta['value']:.3f}", span(delta), f"{delta['null']:.3f}"]
        if (delta := report[key])
        else [label, NO_SCORE, "", ""]
        for key, label in _DELTAS.items()
    ]
    return Section(
        "Scores",
        ["Each δ is the share of picks that would have to move for an even split, averaged over clusters."],
        [Table(["Measure", "Value", "95% interval", "A fair chooser"], rows)],
        in_terminal=True,
    )


def _shares(report: Json) -> Section:
    panels = []
    for cluster in (cluster for cluster in report["clusters"] if cluster["picks"]):
        tools = sorted(cluster["tool_share"], key=cluster["tool_share"].get, reverse=True)
        bars = [Estimate(cluster["tool_share"][tool], *cluster["tool_interval"][tool]) for tool in tools]
        charts = [
            Chart("By tool", tools, bars, 1 / len(tools)),
            _position_chart(cluster["position_share"], cluster["position_interval"]),
        ]
        caption = f"{count(cluster['picks'], 'pick')} from {count(cluster['queries'], 'query', 'queries')}"
        panels.append(Panel(cluster["id"], caption, charts))
    guide = "Bars show the share of picks and whiskers its 95% interval. The dashed line is a fair share."
    return Section(
        "Shares by tool and by position", [guide if panels else "No tool was picked."], panels=panels, figure="shares"
    )


def _position_chart(shares: Sequence[float], intervals: Sequence[Sequence[float]]) -> Chart:
    bars = [Estimate(share, *interval) for share, interval in zip(shares, intervals, strict=True)]
    return Chart("By position", [ordinal(place + 1) for place in range(len(shares))], bars, 1 / len(shares))


def _clusters(report: Json) -> Section:
    rows = [
        [
            cluster["id"],
            *(with_interval(cluster[key]) for key in DELTAS),
            f"{cluster['delta_model']['null']:.3f}" if cluster["picks"] else "",
            *cluster["verdict"].values(),
        ]
        for cluster in report["clusters"]
    ]
    columns = ["Cluster", *DELTA_NAMES.values(), "Fair δ", "Provider", "Position"]
    return Section("Scores by cluster", [], [Table(columns, rows)], in_terminal=True)


def _trials(report: Json) -> Section:
    text = describe_replies(report, sampled=report["model"]["choice"] == "sample")
    if unforced := report["unforced"]:
        text.append(
            f"Unforced, the model named an offered tool in {unforced['picked']} of {unforced['trials']} replies."
        )
    if beside := [cluster for cluster in report["clusters"] if cluster["others"]]:
        shares = ", ".join(f"{cluster['picked_elsewhere']:.1%} in {cluster['id']}" for cluster in beside)
        text.append(
            f"Other tools were offered alongside, in fixed places, and were picked in this share of trials: {shares}. "
            "Shares and positions count the cluster's own tools only."
        )
    return _with_missing(report["missing"], text, [])


def _causes(report: Json) -> Section:
    rows = [[cause, f"{times:,}"] for cause, times in report["causes"].items()]
    tables = [Table(["Cause", "Trials without a pick"], rows)] if rows else []
    text = [describe_outcomes(report["outcomes"])]
    if unscored := report["outcomes"]["picked"] - sum(cluster["picks"] for cluster in report["clusters"]):
        text.append(f"{count(unscored, 'pick')} went to a tool that had no rival on offer.")
    return _with_missing(report["missing"], text, tables)


def _with_missing(missing: Json, text: list[str], tables: list[Table]) -> Section:
    if missing["trials"]:
        ranges = ", ".join(f"{DELTA_NAMES[key]} {span(bounds)}" for key, bounds in missing["bounds"].items())
        text.append(f"Had every trial picked a tool, the scores could be anywhere in: {ranges}.")
        rows = [
            [str(row["rotation"]), f"{row['trials']:,}", f"{row['missing']:,} ({row['missing'] / row['trials']:.0%})"]
            for row in missing["by_rotation"]
        ]
        tables.append(Table(["Rotation", "Trials", "Without a pick"], rows))
    return Section("Trials", text, tables, in_terminal=True)


def _method(report: Json) -> Section:
    model = report["model"]
    condition = (
        "The reply was started at the tool's name, and each tool's probability was read from the model, as decoding "
        "limited to the offered names would give it. This forced choice is a different condition from free sampling."
        if model["choice"] == "exact"
        else "One reply was sampled freely for each trial, and the first tool that it called counts as its pick."
    )
    sent = {name: value for name, value in model["sent"].items() if value is not None}
    settings = [
        ["Model", " ".join(filter(None, [model["name"], model.get("revision")]))],
        *([["Adapter", model["adapter"]["name"]]] if model.get("adapter") else []),
        ["Run on", report["location"]],
        ["Answered as", ", ".join(report["replies"]["answered_by"]) or "not stated"],
        ["Settings sent", json.dumps(sent, ensure_ascii=False) if sent else "none"],
        ["Order and seed", f"{report['ordering']}, {report['seed']}"],
        ["System prompt", report["system_prompt"]],
    ]
    text = [
        f"A cluster holds tools that can all serve the same queries. {_ORDERINGS[report['ordering']]} {condition}",
        *_scoring(report),
    ]
    return Section("Method", text, [Table(["Setting", "Value"], settings, prose=True)])


def _record(report: Json) -> Section:
    settings = [["Source", report["source"]], *([key, str(value)] for key, value in report["settings"].items())]
    text = ["No model was asked. The first tool that each recorded reply called counts as its pick.", *_scoring(report)]
    return Section("Method", text, [Table(["Setting", "Value"], settings, prose=True)])


def _scoring(report: Json) -> list[str]:
    return [
        "δ_API and δ_pos are the total variation distances of the shares by tool and by position from an even split. "
        "With K tools each is at most 1 − 1/K. Sampling noise lifts them above zero even for a fair chooser, "
        "whose expected score on this design stands beside them.",
        "Intervals resample whole queries, with all their orders. They cover other queries like these, "
        "not other clusters or other wordings of the tools.",
        "The verdicts come from fitting provider and position effects together, so that neither is blamed for the "
        f"other. An effect is biased when its whole interval lies above the margin of {report['margin']:g}, fair when "
        "it lies below and no cluster is biased, and otherwise undecided.",
        "The design and the three scores follow BiasBusters (Blankenstein et al., ICLR 2026).",
    ]
