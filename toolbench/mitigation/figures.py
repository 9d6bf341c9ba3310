"""The figures of stage 6. Each is None if the report has nothing for it to show."""

from typing import Literal

from toolbench.bias import figures as stage_4
from toolbench.bias.result import AuditReport
from toolbench.mitigation.result import FilterReport, MitigationReport, RequestPrice
from toolbench.report.plots import Bars, Facet, estimate, exactly

BEFORE = "Before"
RATE_LABELS: dict[Literal["precision", "recall", "exact"], str] = {
    "precision": "Precision",
    "recall": "Recall",
    "exact": "Exact match",
}
_MOST_TOOLS = 15


def deltas(report: MitigationReport) -> Bars | None:
    return stage_4.delta_bars(_as_runs(report))


def tool_shares(report: MitigationReport) -> Bars | None:
    return stage_4.tool_shares(_as_runs(report))


def wrong_picks(report: MitigationReport) -> Bars | None:
    if not report["price_before"]["wrong_picks"]:
        return None

    prices = labelled_prices(report)
    bars = [estimate(price["wrong_picks"]) for price in prices.values()]
    facet = Facet("", list(prices), {"": bars})
    title = "Picks of a tool that cannot do the task, with distractors on offer"
    return Bars("wrong_picks", title, [facet], "Share of requests")


def rates_by_k(report: FilterReport) -> Bars:
    places = [f"{size} able" for size in report["per_k"]]
    facets = []
    for rate, label in RATE_LABELS.items():
        bars = exactly(rates[rate] for rates in report["per_k"].values())
        facets.append(Facet(label, places, {"": bars}))
    return Bars("rates", f"{report['filter']}, by the number of candidates that can serve", facets, "")


def keep_rates(report: FilterReport) -> Bars | None:
    lowest = report["keep_rates"][:_MOST_TOOLS]
    if not lowest:
        return None

    tools = [rate["tool"] for rate in lowest]
    bars = exactly(rate["kept"] for rate in lowest)
    facet = Facet("", tools, {"": bars})
    return Bars("keep_rates", "The able tools that are kept least often", [facet], "Share of its items")


def labelled_audits(report: MitigationReport) -> dict[str, AuditReport]:
    after = {method["label"]: method["audit"] for method in report["methods"].values()}
    return {BEFORE: report["before"], **after}


def labelled_prices(report: MitigationReport) -> dict[str, RequestPrice]:
    after = {method["label"]: method for method in report["methods"].values()}
    return {BEFORE: report["price_before"], **after}


def _as_runs(report: MitigationReport) -> stage_4.Runs:
    return [
        {
            "label": label,
            "delta_api": audit["delta_api"],
            "delta_pos": audit["delta_pos"],
            "delta_model": audit["delta_model"],
            "clusters": audit["clusters"],
        }
        for label, audit in labelled_audits(report).items()
    ]
