"""A mitigation's gain and price in words, tables and plots."""

from collections.abc import Iterator

from toolbench.bias.metrics import DELTA_NAMES, DELTAS
from toolbench.bias.result import AuditReport
from toolbench.bias.view import describe_condition
from toolbench.core.errors import flag
from toolbench.core.text import count
from toolbench.mitigation import figures
from toolbench.mitigation.result import FixResult, MitigationReport, RequestPrice
from toolbench.report.document import Document, Finding, Section, Table
from toolbench.report.numbers import starred, with_interval
from toolbench.report.plots import present

_UNKNOWN = "–"


def describe_mitigation(report: MitigationReport) -> Document:
    before = report["before"]
    to_deploy = next(iter(report["methods"].values()))

    sections = [_gain_section(report), _price_section(report)]
    if report["price_before"]["wrong_picks"]:
        sections.append(_wrong_tools_section(report))
    plots = present(figures.deltas(report), figures.wrong_picks(report), figures.tool_shares(report))
    sections.append(Section("Figures", ["Whiskers are 95% intervals."], plots=plots))

    return Document(
        title=f"Mitigating the tool-selection bias of {before['model']['name']}",
        subtitle=f"{describe_condition(before['model'])} · {count(before['trials'], 'trial')} before",
        findings=[_finding(before, to_deploy)],
        warnings=list(_warnings(report)),
        notes=before["notes"],
        sections=sections,
        commands=[(f"To deploy '{to_deploy['label']}':", report["snippet"])],
    )


def number_cell(value: float | None, spec: str, scale: float = 1) -> str:
    return _UNKNOWN if value is None else format(value * scale, spec)


def _finding(before: AuditReport, method: FixResult) -> Finding:
    label = method["label"]
    change = method["change"]
    earlier = before["delta_model"]
    later = method["audit"]["delta_model"]
    if not (change and earlier and later):
        return Finding(label, "undecided", "No tool was picked.", "There is no score to compare.")

    detail = f"δ_model goes from {earlier['value']:.3f} to {later['value']:.3f}."
    wrong = method["wrong_picks_change"]
    if wrong:
        interval = f"{wrong['low']:+z.1%} to {wrong['high']:+z.1%}"
        detail += f" Picks of a wrong tool change by {wrong['value']:+z.1%} of requests ({interval})."

    if change["delta_model"]["high"] >= 0:
        return Finding(label, "undecided", "It is not shown to lower the bias.", detail)
    if wrong and wrong["low"] > 0:
        return Finding(label, "costly", "It lowers the bias, but the model picks more wrong tools.", detail)
    return Finding(label, "gain", "It lowers the bias.", detail)


def _gain_section(report: MitigationReport) -> Section:
    text = (
        "Positions are those of the list before it was narrowed. An even split among known equivalents is easy "
        "to get, so read the price too."
    )
    rows = []
    for label, audit in figures.labelled_audits(report).items():
        cells = [with_interval(audit[delta]) for delta in DELTAS]
        rows.append([label, *cells])
    return Section("Gain", [text], [Table(["Method", *DELTA_NAMES.values()], rows)], in_terminal=True)


def _price_section(report: MitigationReport) -> Section:
    text = (
        "For one request of the audit, on average, with a model filter's own request included. Arguments are "
        f"valid if the required ones are there and each has its type. A {_UNKNOWN} was not measured."
    )
    columns = ["No pick", "Valid arguments", "Extra calls", "Tokens", "USD per 1,000", "Model, ms", "Ours, ms"]
    rows = [[label, *_price_cells(price)] for label, price in figures.labelled_prices(report).items()]
    return Section("Price", [text], [Table(["Method", *columns], rows)], in_terminal=True)


def _price_cells(price: RequestPrice) -> list[str]:
    return [
        number_cell(price["no_pick"], ".1%"),
        number_cell(price["valid_arguments"], ".1%"),
        number_cell(price["extra_calls"], ".2g"),
        number_cell(price["tokens"], ",.0f"),
        number_cell(price["cost_usd"], ".3f", scale=1000),
        number_cell(price["model_seconds"], ",.1f", scale=1000),
        number_cell(price["own_seconds"], ",.1f", scale=1000),
    ]


def _wrong_tools_section(report: MitigationReport) -> Section:
    text = (
        f"{count(report['probes'], 'request')} offered able tools among distractors from other clusters. This "
        "is the share in which the model picked a distractor."
    )
    rows = [[figures.BEFORE, with_interval(report["price_before"]["wrong_picks"]), ""]]
    for method in report["methods"].values():
        change = method["wrong_picks_change"]
        rows.append([method["label"], with_interval(method["wrong_picks"]), starred(change) if change else ""])
    return Section("Wrong tools", [text], [Table(["Method", "Wrong picks", "Change"], rows)], in_terminal=True)


def _warnings(report: MitigationReport) -> Iterator[str]:
    before = report["before"]
    for warning in before["warnings"]:
        yield f"{figures.BEFORE}: {warning}"

    for method in report["methods"].values():
        for warning in method["audit"]["warnings"]:
            if warning not in before["warnings"]:
                yield f"{method['label']}: {warning}"
        if method["fallbacks"]:
            yield f"{method['label']}: nothing was kept in {method['fallbacks']:.1%} of requests, so all was offered."

    if not report["price_before"]["wrong_picks"]:
        needs = f"{flag('probes')} above 0, and a second cluster or tools alongside"
        yield f"Wrong picks were not measured. That takes {needs}."
    if before["model"].get("choice") == "exact":
        yield f"Exact choice forces a pick and writes no arguments. {flag('choice')} sample measures both."
    if report["weights"]:
        yield "The deltas measure the distance from an even split, which weights depart from on purpose."
