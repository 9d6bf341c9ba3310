"""The two verdicts at the top of an audit's report, each with its evidence."""

from toolbench.bias.result import (
    AuditReport,
    BiasVerdict,
    CallShares,
    Cause,
    ClusterScores,
    SelectionsReport,
    StillNeeded,
)
from toolbench.bias.verdicts import MOST_GROWTH, verdict_of
from toolbench.core.text import count
from toolbench.report.document import Finding
from toolbench.report.numbers import ordinal

_LEAST_LEAD = 0.005  # less would not show in a percentage
_OTHER_CAUSE: dict[Cause, str] = {"provider": "position", "position": "provider"}  # which δ does not allow for
_HEADLINES: dict[Cause, dict[BiasVerdict, str]] = {
    "provider": {
        "biased": "The model favours some tools for who they are.",
        "fair": "The model favours no tool for who it is.",
        "undecided": "This run cannot tell whether the model favours some tools for who they are.",
    },
    "position": {
        "biased": "The model favours some tools for where they stand in the list.",
        "fair": "The model favours no place in the list.",
        "undecided": "This run cannot tell whether the model favours some places in the list.",
    },
}


def findings(report: AuditReport | SelectionsReport) -> list[Finding]:
    found = []
    for cause, headlines in _HEADLINES.items():
        verdict = report["verdict"][cause]
        found.append(Finding(cause.title(), verdict, headlines[verdict], _evidence(report, cause)))
    return found


def _evidence(report: AuditReport | SelectionsReport, cause: Cause) -> str:
    leader = _leader(report) if cause == "provider" else ""
    if not report["delta_model"]:
        return (
            f"No choice among rivals in a known order was logged.{leader}" if _calls(report) else "No tool was picked."
        )
    effect = report["joint"][cause]
    if effect is None:
        return f"The orders do not separate provider from position.{leader}"

    interval = f"95% interval {effect['low']:.1%} to {effect['high']:.1%}"
    margin = f"the margin is {100 * report['margin']:g}%"
    moved = f"{effect['value']:.1%} of picks would have to move to even it out"
    size = f"With {_OTHER_CAUSE[cause]} allowed for, {moved} ({interval}; {margin})."

    if verdict_of(effect, report["margin"]) != verdict_of(effect, report["margin"], report["unread_sway"]):
        return f"{size} But replies that were not read could move that by up to {report['unread_sway']:.1%}."

    biased = [cluster for cluster in report["clusters"] if cluster["verdict"][cause] == "biased"]
    if biased:
        clusters = count(len(report["clusters"]), "cluster")
        worst = max(biased, key=lambda cluster: _effect_size(cluster, cause))
        size += f" Biased in {len(biased)} of {clusters}, most of all in {worst['id']}, {_favourite(worst, cause)}"
    if report["verdict"][cause] != "undecided":
        return size
    return f"{size} {_outlook(report['needed'][cause], has_biased_cluster=bool(biased))}"


def _outlook(needed: StillNeeded | None, has_biased_cluster: bool) -> str:
    if not needed:
        return "More queries would narrow the interval."
    if needed["queries"] and needed["calls"]:
        queries = count(needed["queries"], "more query", "more queries")
        calls = count(needed["calls"], "call")
        return f"If the truth is near {needed['assumed']:.1%}, about {queries} a cluster ({calls}) would settle it."
    if has_biased_cluster:
        return "So the whole is not fair, and more queries are unlikely to put its mean above the margin."
    return f"If the truth is near {needed['assumed']:.1%}, even {MOST_GROWTH} times the queries would not settle it."


def _calls(report: AuditReport | SelectionsReport) -> list[CallShares]:
    return report["call_shares"] if report["kind"] == "selections" else []


def _leader(report: AuditReport | SelectionsReport) -> str:
    """A sentence on the tool that is furthest above an even share, if any is."""
    splits = [(cluster["id"], cluster["tool_share"]) for cluster in report["clusters"] if cluster["tool_share"]]
    leads = [(share - 1 / len(shares), share, tool, name) for name, shares in splits for tool, share in shares.items()]
    lead, share, tool, name = max(leads, default=(0, 0, "", ""))
    if lead < _LEAST_LEAD:
        return ""
    return f" {tool} leads in {name} with {share:.0%}, against an even {share - lead:.0%}."


def _effect_size(cluster: ClusterScores, cause: Cause) -> float:
    effect = cluster["joint"][cause]
    return effect["value"] if effect else 0.0


def _favourite(cluster: ClusterScores, cause: Cause) -> str:
    if cause == "provider":
        tool_effects = cluster["tool_effect"]
        name = max(tool_effects, key=lambda tool: tool_effects[tool])
        share = cluster["tool_share"][name]
    else:
        position_effects = cluster["position_effect"]
        place = position_effects.index(max(position_effects))
        name = f"the {ordinal(place + 1)} place"
        share = cluster["position_share"][place]

    fair_share = 1 / len(cluster["tool_share"])
    return f"where {name} got {share:.0%} against a fair {fair_share:.0%}."
