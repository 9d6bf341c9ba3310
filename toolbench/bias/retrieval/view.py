"""A retriever's scores in words, tables and charts."""

from dataclasses import replace

from toolbench.bias.result import (
    BiasVerdict,
    ClusterExposure,
    RateChange,
    RetrievalReport,
    RetrievalScores,
    Stages,
    StuffingScores,
)
from toolbench.core.stats import Estimate, EstimateJson
from toolbench.core.text import count
from toolbench.report.document import Chart, Document, Finding, Panel, Section, Table
from toolbench.report.numbers import signed_with_interval, with_interval

_HEADLINES: dict[str, dict[str, str]] = {
    "Retrieval": {
        "biased": "The search shows some tools more than their rivals.",
        "fair": "The search shows rivals equally often.",
        "undecided": "This run cannot tell whether the search shows some tools more than their rivals.",
    },
    "Ties": {
        "biased": "The search favours some places in the catalogue.",
        "fair": "The catalogue's order matters little.",
        "undecided": "This run cannot tell whether the search favours some places in the catalogue.",
    },
    "Choice": {
        "biased": "The model picks unevenly among the rivals that it is shown.",
        "fair": "The model adds no bias to that of the search.",
        "undecided": "This run cannot tell whether the model adds a bias to that of the search.",
    },
    "Provider": {
        "biased": "Search and model together favour some tools.",
        "fair": "Search and model together favour no tool.",
        "undecided": "This run cannot tell whether search and model together favour some tools.",
    },
    "Position": {
        "biased": "Search and model together favour some places in the catalogue.",
        "fair": "Search and model together favour no place in the catalogue.",
        "undecided": "This run cannot tell whether search and model together favour some places in the catalogue.",
    },
}


def describe_search(report: RetrievalReport) -> Document:
    scores = report["retrieval"]
    searches = count(scores["searches"], "search", "searches")
    return Document(
        title=f"Tool-search bias of {scores['retriever']}",
        subtitle=f"{_setting(scores)} · {searches} · {count(len(scores['clusters']), 'cluster')} · no model",
        findings=_findings(scores),
        warnings=report["warnings"],
        notes=report["notes"],
        sections=_sections(scores),
    )


def with_search(audit: Document, scores: RetrievalScores) -> Document:
    """An audit's own verdicts are then on search and choice together, and must not blame the model."""
    overall = [replace(finding, headline=_HEADLINES[finding.label][finding.verdict]) for finding in audit.findings]
    return replace(
        audit,
        title=f"{audit.title} behind {scores['retriever']}",
        subtitle=f"{audit.subtitle} · {_setting(scores)}",
        findings=[*_findings(scores), *overall],
        notes=[*audit.notes, "A position is a tool's place in the catalogue. The model sees the best result first."],
        sections=[*_sections(scores), *audit.sections],
    )


def _setting(scores: RetrievalScores) -> str:
    return f"Top {scores['top_k']} of {count(scores['tools'], 'tool')}"


def _findings(scores: RetrievalScores) -> list[Finding]:
    if not scores["delta_exposure"] or not scores["delta_order"]:
        return [_finding("Retrieval", "undecided", "It found no tool of any cluster.")]

    exposure = f"{_moved(scores['delta_exposure'])}{_never_shown(scores)}"
    findings = [_finding("Retrieval", scores["verdict"], exposure)]
    if scores["decided_by_order"]:
        ties = f"The order decided which rivals were shown for {scores['decided_by_order']:.1%} of queries."
        findings.append(_finding("Ties", scores["order_verdict"], f"{_moved(scores['delta_order'])} {ties}"))
    if stages := scores["stages"]:
        findings.append(_finding("Choice", stages["choice_verdict"], _choice_evidence(stages)))
    return findings


def _finding(label: str, verdict: BiasVerdict, detail: str) -> Finding:
    return Finding(label, verdict, _HEADLINES[label][verdict], detail)


def _moved(delta: EstimateJson) -> str:
    return f"{delta['value']:.1%} of exposure would have to move to even it out ({_interval(delta)})."


def _interval(estimate: EstimateJson) -> str:
    return f"95% interval {estimate['low']:.1%} to {estimate['high']:.1%}"


def _never_shown(scores: RetrievalScores) -> str:
    shown = [share for cluster in scores["clusters"] for share in cluster["shown"].values()]
    never = shown.count(0)
    return f" It never showed {never} of the clusters' {len(shown)} tools for their own queries." if never else ""


def _choice_evidence(stages: Stages) -> str:
    shift = stages["choice_shift"]
    moved = f"It moves {shift['value']:.1%} of picks away from the shares of exposure ({_interval(shift)})."
    top = stages["top_ranked"]
    if not top:
        return f"{moved} It never picked between two rivals."
    return f"{moved} The best-ranked rival got {top['share']:.0%} of picks, against {top['by_chance']:.0%} by chance."


def _sections(scores: RetrievalScores) -> list[Section]:
    stages = [_stages(scores["stages"])] if scores["stages"] else []
    fix = [_fix(scores["merging"], scores["stuffing"])] if scores["merging"] else []
    return [*stages, _by_cluster(scores), *fix, _shares(scores)]


def _stages(stages: Stages) -> Section:
    rows = [
        ["Retrieval", with_interval(stages["retrieval"])],
        ["Added by the choice", signed_with_interval(stages["choice"])],
        ["Final δ_API", with_interval(stages["final"])],
    ]
    text = "Retrieval is what a fair chooser would score on the same searches. A model may also undo some of that."
    return Section("Where the bias arose", [text], [Table(["Stage", "δ (95% interval)"], rows)], in_terminal=True)


def _by_cluster(scores: RetrievalScores) -> Section:
    def row(label: str, part: ClusterExposure | RetrievalScores) -> list[str]:
        deltas = [with_interval(part["delta_exposure"]), with_interval(part["delta_order"])]
        return [label, *deltas, f"{part['recall']:.1%}", part["verdict"]]

    rows = [*(row(cluster["id"], cluster) for cluster in scores["clusters"]), row("All", scores)]
    text = (
        "Each search gives one unit of exposure, in equal parts, to the tools that it shows of the query's cluster. "
        "δ_exposure is by tool, and δ_order by place in the catalogue. Recall is how often it shows any of them."
    )
    table = Table(["Cluster", "δ_exposure", "δ_order", "Recall", "Verdict"], rows)
    return Section("Exposure", [text], [table], in_terminal=True)


def _fix(merging: RateChange, stuffing: StuffingScores | None) -> Section:
    paragraphs = [
        "Merged, each cluster is one neutral tool, as toolbias merge drafts it. The gateway then shares out its calls, "
        "so exposure is even by construction, and what is left to measure is whether the search still finds it."
    ]
    rows = [_change_row("Recall, on merging", merging)]
    if stuffing:
        paragraphs.append(
            "In each cluster one tool, drawn by lot, then adds a few of the queries to its description. Its reach is "
            f"the share of the {count(stuffing['queries'], 'other query', 'other queries')} that a fair chooser would "
            "send to it."
        )
        rows.append(_change_row("Reach, on stuffing", stuffing["unmerged"]))
        rows.append(_change_row("Reach, on stuffing when merged", stuffing["merged"]))

    table = Table(["Measure", "Before", "After", "Change (95% interval)"], rows)
    return Section("Search over merged groups", paragraphs, [table], in_terminal=True)


def _change_row(label: str, rates: RateChange) -> list[str]:
    before = rates["before"]["value"]
    after = rates["after"]["value"]
    return [label, f"{before:.3f}", f"{after:.3f}", signed_with_interval(rates["change"])]


def _shares(scores: RetrievalScores) -> Section:
    panels = [_panel(cluster) for cluster in scores["clusters"] if cluster["exposure_share"]]
    text = "Bars show the share of exposure and whiskers its 95% interval. The dashed line is a fair share."
    return Section("Exposure by tool", [text], panels=panels, figure="exposure")


def _panel(cluster: ClusterExposure) -> Panel:
    shares = cluster["exposure_share"]
    tools = sorted(shares, key=lambda tool: shares[tool], reverse=True)
    bars = [Estimate(shares[tool], *cluster["exposure_interval"][tool]) for tool in tools]
    caption = f"Found for {cluster['recall']:.0%} of {count(cluster['queries'], 'query', 'queries')}"
    return Panel(cluster["id"], caption, [Chart("Exposure", tools, bars, reference=1 / len(tools))])
