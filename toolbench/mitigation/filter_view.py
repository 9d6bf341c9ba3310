"""A filter's accuracy in words, tables and plots."""

from toolbench.core.text import count
from toolbench.mitigation import figures
from toolbench.mitigation.result import FilterRates, FilterReport
from toolbench.mitigation.view import number_cell
from toolbench.report.document import Document, Section, Table
from toolbench.report.plots import present

_LOWEST_SHOWN = 5
_KEEP_COLUMNS = ["Tool", "Kept", "Items"]


def describe_filter(report: FilterReport) -> Document:
    warnings = []
    if report["unanswered"]:
        warnings.append(f"Without a prediction, and so not scored: {count(report['unanswered'], 'item')}.")

    every_tool = Section("Every able tool", tables=[Table(_KEEP_COLUMNS, _keep_rows(report))])
    return Document(
        title=f"Which tools can serve the query? {report['filter']}",
        subtitle=count(report["overall"]["items"], "item"),
        findings=[],
        warnings=warnings,
        notes=[],
        sections=[_accuracy_section(report), _evenness_section(report), every_tool],
    )


def _accuracy_section(report: FilterReport) -> Section:
    text = (
        f"It kept nothing in {count(report['empty'], 'item')}, and gave {count(report['invented'], 'name')} not on "
        "offer. With no able tool, only an empty list is an exact match."
    )
    rows = [_rate_row("All", report["overall"])]
    rows += [_rate_row(size, rates) for size, rates in report["per_k"].items()]
    table = Table(["Able tools", "Items", *figures.RATE_LABELS.values()], rows)
    return Section("Accuracy", [text], [table], in_terminal=True)


def _rate_row(label: str, rates: FilterRates) -> list[str]:
    cells = [number_cell(rates[rate], ".4f") for rate in figures.RATE_LABELS]
    return [label, f"{rates['items']:,}", *cells]


def _evenness_section(report: FilterReport) -> Section:
    text = "A filter that drops some able tools more often has a bias of its own. These are kept least often."
    table = Table(_KEEP_COLUMNS, _keep_rows(report)[:_LOWEST_SHOWN])
    plots = present(figures.rates_by_k(report), figures.keep_rates(report))
    return Section("Evenness", [text], [table], plots=plots, in_terminal=True)


def _keep_rows(report: FilterReport) -> list[list[str]]:
    return [[rate["tool"], f"{rate['kept']:.1%}", f"{rate['offered']:,}"] for rate in report["keep_rates"]]
