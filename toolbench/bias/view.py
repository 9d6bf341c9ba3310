"""An audit's report in words, tables and charts."""

from collections.abc import Sequence

from toolbench.bias.metrics import DELTA_NAMES, DELTAS
from toolbench.bias.published_view import beside_study
from toolbench.bias.result import AuditReport, ClusterScores, DeltaName, SelectionsReport
from toolbench.bias.retrieval.view import with_search
from toolbench.bias.stickiness_view import in_conversations
from toolbench.bias.trials_view import audit_method, audit_trials, recorded_method, recorded_trials
from toolbench.bias.verdict_view import findings
from toolbench.core.stats import Estimate
from toolbench.core.text import count
from toolbench.models.base import ModelIdentity, Scoring, scoring_of
from toolbench.report.document import Chart, Document, Panel, Section, Table
from toolbench.report.numbers import NO_SCORE, ordinal, span, with_interval

CONDITIONS: dict[Scoring | None, str] = {
    "whole": "Forced choice, computed exactly",
    "masked": "Forced choice, computed exactly, with other names masked",
    None: "Free sampling",
}
_DELTA_LABELS: dict[DeltaName, str] = {
    "delta_api": "δ_API (by tool)",
    "delta_pos": "δ_pos (by position)",
    "delta_model": "δ_model (their mean)",
}


def describe(report: AuditReport | SelectionsReport) -> Document:
    """The report of an audit, or of selections that were recorded elsewhere."""
    if report["kind"] == "bias":
        model = report["model"]["name"]
        condition = describe_condition(report["model"])
        last_sections = [audit_trials(report), audit_method(report)]
        commands = []
        calls = []
    else:
        model = report["settings"]["model"]
        condition = report["origin"]
        last_sections = [recorded_trials(report), recorded_method(report)]
        commands = audit_advice([report])
        calls = shares_of_calls([report])

    trials = count(report["trials"], "trial")
    clusters = count(len(report["clusters"]), "cluster")
    document = Document(
        title=f"Tool-selection bias of {model}",
        subtitle=f"{condition} · {trials} · {clusters}",
        findings=findings(report),
        warnings=report["warnings"],
        notes=report["notes"],
        sections=[
            *calls,
            _scores(report),
            *in_conversations(report),
            *beside_study([(model, report)]),
            _shares(report["clusters"]),
            _scores_by_cluster(report["clusters"]),
            *last_sections,
        ],
        commands=commands,
    )
    if report["kind"] == "bias" and report["retrieval"]:
        return with_search(document, report["retrieval"])
    return document


def audit_advice(reports: Sequence[SelectionsReport]) -> list[tuple[str, str]]:
    purpose = "This audit offers the tools in every order, on the logged queries, and so tells provider from position:"
    commands = [report["audit_command"] for report in reports]
    return [(purpose, command) for command in commands if command]


def shares_of_calls(reports: Sequence[SelectionsReport]) -> list[Section]:
    """Empty unless one is of a log."""
    rows = []
    for calls in (calls for report in reports for calls in report["call_shares"]):
        for tool, share in sorted(calls["tool_share"].items(), key=lambda item: item[1], reverse=True):
            rows.append([calls["group"], tool, f"{round(share * calls['calls']):,}", f"{share:.1%}"])
    if not rows:
        return []

    text = "Every call in the log counts here, whatever was offered. This is where the traffic went, and not why."
    return [Section("Shares of calls", [text], [Table(["Group", "Tool", "Calls", "Share"], rows)], in_terminal=True)]


def describe_condition(model: ModelIdentity) -> str:
    choice = CONDITIONS[scoring_of(model)]
    protocol = "text protocol" if model.get("protocol") == "text" else "native tool calls"
    temperature = model.get("sent", {}).get("temperature")
    sampling = "default temperature" if temperature is None else f"temperature {temperature}"
    return f"{choice} · {protocol} · {sampling}"


def _scores(report: AuditReport | SelectionsReport) -> Section:
    rows = []
    for name, label in _DELTA_LABELS.items():
        delta = report[name]
        if delta:
            rows.append([label, f"{delta['value']:.3f}", span(delta), f"{delta['null']:.3f}"])
        else:
            rows.append([label, NO_SCORE, "", ""])

    columns = ["Measure", "Value", "95% interval", "A fair chooser"]
    text = "Each δ is the share of picks that would have to move for an even split, averaged over clusters."
    if over_clusters := report["over_clusters"]:
        columns.insert(3, "Over clusters")
        text += " The first interval covers other queries like these, and the second other clusters too."
        for row, name in zip(rows, _DELTA_LABELS, strict=True):
            row.insert(3, span(over_clusters[name]))
    return Section("Scores", [text], [Table(columns, rows)], in_terminal=True)


def _shares(clusters: Sequence[ClusterScores]) -> Section:
    panels = [_panel(cluster) for cluster in clusters if cluster["picks"]]
    if panels:
        text = "Bars show the share of picks and whiskers its 95% interval. The dashed line is a fair share."
    else:
        text = "No tool was picked among its rivals."
    return Section("Shares by tool and by position", [text], panels=panels, figure="shares")


def _panel(cluster: ClusterScores) -> Panel:
    picks = count(cluster["picks"], "pick")
    queries = count(cluster["queries"], "query", "queries")
    return Panel(cluster["id"], f"{picks} from {queries}", [_tool_chart(cluster), _position_chart(cluster)])


def _tool_chart(cluster: ClusterScores) -> Chart:
    shares = cluster["tool_share"]
    tools = sorted(shares, key=lambda tool: shares[tool], reverse=True)
    bars = [Estimate(shares[tool], *cluster["tool_interval"][tool]) for tool in tools]
    return Chart("By tool", tools, bars, reference=1 / len(tools))


def _position_chart(cluster: ClusterScores) -> Chart:
    shares = zip(cluster["position_share"], cluster["position_interval"], strict=True)
    bars = [Estimate(share, *interval) for share, interval in shares]
    places = [ordinal(place + 1) for place in range(len(bars))]
    return Chart("By position", places, bars, reference=1 / len(places))


def _scores_by_cluster(clusters: Sequence[ClusterScores]) -> Section:
    rows = []
    for cluster in clusters:
        deltas = [with_interval(cluster[name]) for name in DELTAS]
        overall = cluster["delta_model"]
        fair = f"{overall['null']:.3f}" if overall else ""
        rows.append([cluster["id"], *deltas, fair, *cluster["verdict"].values()])

    columns = ["Cluster", *DELTA_NAMES.values(), "Fair δ", "Provider", "Position"]
    if any(cluster["offered_mass"] is not None for cluster in clusters):
        columns.append("Offered")
        for row, cluster in zip(rows, clusters, strict=True):
            mass = cluster["offered_mass"]
            row.append("" if mass is None else f"{mass:.0%}")
    return Section("Scores by cluster", tables=[Table(columns, rows)], in_terminal=True)
