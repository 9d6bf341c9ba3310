"""The figures of stage 6. Each function takes a report, as `load` gives it."""

from toolbench.bias import figures as stage_4
from toolbench.core.types import Json
from toolbench.report.plots import Bars, Facet, estimate, exactly
from toolbench.report.stored import load

__all__ = ["deltas", "keep_rates", "load", "rates_by_k", "tool_shares", "wrong_picks"]

RATES = {"precision": "Precision", "recall": "Recall", "exact": "Exact match"}
_MOST_TOOLS = 15


def deltas(report: Json) -> Bars | None:
    return stage_4.delta_bars(_audits(report))


def tool_shares(report: Json) -> Bars | None:
    return stage_4.tool_shares(_audits(report))


def wrong_picks(report: Json) -> Bars | None:
    rows = {"Before": report["price_before"], **{entry["label"]: entry for entry in report["methods"].values()}}
    facet = Facet("", list(rows), {"": [estimate(row["wrong_picks"]) for row in rows.values()]})
    title = "Picks of a tool that cannot do the task, with distractors on offer"
    return Bars("wrong_picks", title, [facet], "Share of requests") if report["price_before"]["wrong_picks"] else None


def rates_by_k(report: Json) -> Bars:
    places = [f"{size} able" for size in report["per_k"]]
    facets = [
        Facet(name, places, {"": exactly(row[key] for row in report["per_k"].values())}) for key, name in RATES.items()
    ]
    return Bars("rates", f"{report['filter']}, by the number of candidates that can serve", facets, "")


def keep_rates(report: Json) -> Bars | None:
    rows = report["keep_rates"][:_MOST_TOOLS]
    facet = Facet("", [row["tool"] for row in rows], {"": exactly(row["kept"] for row in rows)})
    return (
        Bars("keep_rates", "The able tools that are kept least often", [facet], "Share of its items") if rows else None
    )


def _audits(report: Json) -> list[Json]:
    return [
        {**report["before"], "label": "Before"},
        *({**e["audit"], "label": e["label"]} for e in report["methods"].values()),
    ]
