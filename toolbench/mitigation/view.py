"""A mitigation's gain and price, and a filter's accuracy, in words, tables and plots."""

from collections.abc import Iterator

from toolbench.bias.metrics import DELTA_NAMES, DELTAS
from toolbench.bias.view import describe_condition
from toolbench.core.text import count
from toolbench.core.types import Json
from toolbench.mitigation import figures
from toolbench.report.document import Document, Finding, Section, Table
from toolbench.report.numbers import starred, with_interval

_LOWEST_SHOWN = 5
_UNKNOWN = "–"


def describe_mitigation(report: Json) -> Document:
    before, methods = report["before"], list(report["methods"].values())
    rows = [{"label": "Before", "audit": before, **report["price_before"]}, *methods]
    gains = [[row["label"], *(with_interval(row["audit"][key]) for key in DELTAS)] for row in rows]
    prices = [
        [
            row["label"],
            *(_cell(row[key], ".1%") for key in ("no_pick", "valid_arguments")),
            _cell(row["extra_calls"], ".2g"),
            _cell(row["tokens"], ",.0f"),
            _cell(row["cost_usd"], ".3f", 1000),
            *(_cell(row[key], ",.1f", 1000) for key in ("model_seconds", "own_seconds")),
        ]
        for row in rows
    ]
    wrong = [
        [row["label"], with_interval(row["wrong_picks"]), starred(c) if (c := row.get("wrong_picks_change")) else ""]
        for row in rows
    ]
    columns = [
        "Method",
        "No pick",
        "Valid arguments",
        "Extra calls",
        "Tokens",
        "USD per 1,000",
        "Model, ms",
        "Ours, ms",
    ]
    text = {
        "gain": "Positions are those of the list before it was narrowed. An even split among known equivalents is easy "
        "to get, so read the price too.",
        "price": "For one request of the audit, on average, with a model filter's own request included. Arguments are "
        f"valid if the required ones are there and each has its type. A {_UNKNOWN} was not measured.",
        "wrong": f"{count(report['probes'], 'request')} offered able tools among distractors from other clusters. This "
        "is the share in which the model picked a distractor.",
    }
    sections = [
        Section("Gain", [text["gain"]], [Table(["Method", *DELTA_NAMES.values()], gains)], in_terminal=True),
        Section("Price", [text["price"]], [Table(columns, prices)], in_terminal=True),
        Section("Wrong tools", [text["wrong"]], [Table(["Method", "Wrong picks", "Change"], wrong)], in_terminal=True),
    ][: 3 if rows[0]["wrong_picks"] else 2]
    plots = [plot for draw in (figures.deltas, figures.wrong_picks, figures.tool_shares) if (plot := draw(report))]
    return Document(
        title=f"Mitigating the tool-selection bias of {before['model']['name']}",
        subtitle=f"{describe_condition(before['model'])} · {count(before['trials'], 'trial')} before",
        findings=[_finding(before, methods[0])],
        warnings=list(_warnings(report)),
        notes=before["notes"],
        sections=[*sections, Section("Figures", ["Whiskers are 95% intervals."], plots=plots)],
        commands=[(f"To deploy '{methods[0]['label']}':", report["snippet"])],
    )


def describe_filter(report: Json) -> Document:
    rows = [
        [size, f"{row['items']:,}", *(_cell(row[key], ".4f") for key in figures.RATES)]
        for size, row in {"All": report["overall"], **report["per_k"]}.items()
    ]
    lowest = [[row["tool"], f"{row['kept']:.1%}", f"{row['offered']:,}"] for row in report["keep_rates"]]
    text = (
        f"It kept nothing in {count(report['empty'], 'item')}, and gave {count(report['invented'], 'name')} not on "
        "offer. With no able tool, only an empty list is an exact match."
    )
    plots = [plot for plot in (figures.rates_by_k(report), figures.keep_rates(report)) if plot]
    keeping = "A filter that drops some able tools more often has a bias of its own. These are kept least often."
    columns = ["Tool", "Kept", "Items"]
    return Document(
        title=f"Which tools can serve the query? {report['filter']}",
        subtitle=count(report["overall"]["items"], "item"),
        findings=[],
        warnings=[f"Without a prediction, and so not scored: {count(n, 'item')}." for n in [report["unanswered"]] if n],
        notes=[],
        sections=[
            Section(
                "Accuracy", [text], [Table(["Able tools", "Items", *figures.RATES.values()], rows)], in_terminal=True
            ),
            Section("Evenness", [keeping], [Table(columns, lowest[:_LOWEST_SHOWN])], plots=plots, in_terminal=True),
            Section("Every able tool", [], [Table(columns, lowest)]),
        ],
    )


def _finding(before: Json, method: Json) -> Finding:
    change, wrong = method["change"] and method["change"]["delta_model"], method["wrong_picks_change"]
    if not change:
        return Finding(method["label"], "undecided", "No tool was picked.", "There is no score to compare.")
    detail = f"δ_model goes from {before['delta_model']['value']:.3f} to {method['audit']['delta_model']['value']:.3f}."
    if wrong:
        detail += " Picks of a wrong tool change by {value:+z.1%} of requests ({low:+z.1%} to {high:+z.1%}).".format(
            **wrong
        )
    if change["high"] >= 0:
        return Finding(method["label"], "undecided", "It is not shown to lower the bias.", detail)
    if wrong and wrong["low"] > 0:
        return Finding(method["label"], "costly", "It lowers the bias, but the model picks more wrong tools.", detail)
    return Finding(method["label"], "gain", "It lowers the bias.", detail)


def _warnings(report: Json) -> Iterator[str]:
    before = report["before"]
    yield from (f"Before: {warning}" for warning in before["warnings"])
    for entry in report["methods"].values():
        yield from (
            f"{entry['label']}: {text}" for text in entry["audit"]["warnings"] if text not in before["warnings"]
        )
        if entry["fallbacks"]:
            yield f"{entry['label']}: nothing was kept in {entry['fallbacks']:.1%} of requests, so all was offered."
    if not report["price_before"]["wrong_picks"]:
        yield "Wrong picks were not measured. That takes --probes above 0, and a second cluster or tools alongside."
    if before["model"]["choice"] == "exact":
        yield "Exact choice forces a pick and writes no arguments. --choice sample measures both."
    if report["weights"]:
        yield "The deltas measure the distance from an even split, which weights depart from on purpose."


def _cell(value: float | None, spec: str, scale: float = 1) -> str:
    return _UNKNOWN if value is None else format(value * scale, spec)
