"""The charts of an explanation."""

from collections.abc import Mapping

from toolbench.explain.result import ExplainReport, Factor
from toolbench.report.plots import Bars, Facet, estimate


def contribution_bars(report: ExplainReport, labels: Mapping[Factor, str], together: str) -> Bars:
    bars = {labels[part]: estimate(contribution) for part, contribution in report["contributions"].items()}
    bars[together] = estimate(report["joint_effect"])

    facet = Facet("", list(bars), {"": list(bars.values())}, reference=0)
    title = f"Why {report['leader'] or 'its rival'} gets another share than {report['tool']}"
    return Bars("contributions", title, [facet], "Part of the gap in share, with its 95% interval")


def factor_changes(report: ExplainReport, labels: Mapping[Factor, str]) -> Bars:
    bars = {labels[factor]: estimate(change) for factor, change in report["factors"].items()}
    for tried in report["tries"]:
        bars[f"Your rewording, {tried['file']}"] = estimate(tried["change"])

    facet = Facet("", list(bars), {"": list(bars.values())}, reference=0)
    title = f"What would change the share of {report['tool']}"
    return Bars("factors", title, [facet], "Change in its share, with its 95% interval")
