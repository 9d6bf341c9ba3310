"""A mitigation's effect and price in words, tables and plots."""

import shlex
from collections.abc import Iterator

from toolbench.bias.metrics import DELTA_NAMES, DELTAS
from toolbench.bias.result import AuditReport
from toolbench.bias.view import describe_condition
from toolbench.core.errors import flag
from toolbench.core.stats import EstimateJson
from toolbench.core.text import count
from toolbench.mitigation import figures
from toolbench.mitigation.adapter_view import adapter_deployment, adapter_notes, adapter_sections
from toolbench.mitigation.methods import needs_balancer
from toolbench.mitigation.result import Fix, FixResult, FixVerdict, MitigationReport, RequestPrice
from toolbench.mitigation.verdict import call_losses
from toolbench.report.document import Document, Finding, Section, Table
from toolbench.report.numbers import starred, with_interval
from toolbench.report.plots import present

_UNKNOWN = "–"
_VERDICTS: dict[FixVerdict, tuple[str, str]] = {
    "gain": ("gain", "It lowers the bias, and loses no calls."),
    "undecided": ("undecided", "It is not shown to lower the bias."),
    "loses_calls": ("costly", "It loses calls."),
    "may_lose_calls": ("undecided", "It lowers the bias, but may lose calls."),
    "wrong_picks": ("costly", "It lowers the bias, but the model picks more wrong tools."),
    "confuses": ("costly", "It lowers the bias, but the model confuses more near misses."),
}


def describe_mitigation(report: MitigationReport) -> Document:
    before = report["before"]
    sections = [_bias_section(report), _calls_section(report), _price_section(report)]
    if report["price_before"]["wrong_picks"]:
        sections.insert(2, _distractors_section(report))
    notes = list(before["notes"])
    if trained := report["methods"].get("train"):
        sections += adapter_sections(trained["label"], trained["adapter"])
        notes += adapter_notes(trained["adapter"])

    plots = present(figures.deltas(report), figures.wrong_picks(report), figures.tool_shares(report))
    sections.append(Section("Figures", ["Whiskers are 95% intervals."], plots=plots))

    return Document(
        title=f"Mitigating the tool-selection bias of {before['model']['name']}",
        subtitle=f"{describe_condition(before['model'])} · {count(before['trials'], 'trial')} before",
        findings=[_finding(before, method) for method in report["methods"].values()],
        warnings=list(_warnings(report)),
        notes=notes,
        sections=sections,
        commands=_deployments(report),
    )


def number_cell(value: float | None, spec: str, scale: float = 1) -> str:
    return _UNKNOWN if value is None else format(value * scale, spec)


def _finding(before: AuditReport, method: FixResult) -> Finding:
    earlier = before["delta_model"]
    later = method["audit"]["delta_model"]
    if earlier and later:
        details = [f"δ_model goes from {earlier['value']:.3f} to {later['value']:.3f}."]
    else:
        details = ["No tool was picked, so there is no score to compare."]

    losses = call_losses(method)
    changes = {
        "Calls": method["calls_change"] if method["calls_change"] in losses else None,
        "Valid calls": method["valid_calls_change"],
        "Valid calls among distractors": method["probe_valid_calls_change"],
        "Picks of a wrong tool": method["wrong_picks_change"],
    }
    for subject, change in changes.items():
        if change:
            interval = f"{change['low']:+z.1%} to {change['high']:+z.1%}"
            details.append(f"{subject} change by {change['value']:+z.1%} of requests ({interval}).")

    status, headline = _VERDICTS[method["verdict"]]
    return Finding(method["label"], status, headline, " ".join(details))


def _deployments(report: MitigationReport) -> list[tuple[str, str]]:
    """The first method's comes last."""
    methods = report["methods"]
    steps: dict[Fix, tuple[str, str]] = {}
    if in_process := next(filter(needs_balancer, methods), None):
        steps[in_process] = ("in Python", report["snippet"])
    if gateway := report["gateway"]:
        how = "as an MCP gateway, fill in the servers in its file, check what is marked unsure, and run"
        steps["merge"] = (how, shlex.join(["toolbias", "serve", gateway["file"]]))
    if "train" in methods:
        steps["train"] = adapter_deployment(methods["train"]["adapter"])

    deployments = []
    for name, method in reversed(methods.items()):
        if name in steps:
            how, command = steps[name]
            opening = "To deploy" if method["verdict"] == "gain" else "Despite that verdict, to deploy"
            deployments.append((f"{opening} '{method['label']}' {how}:", command))
    return deployments


def _bias_section(report: MitigationReport) -> Section:
    text = "An even split among known equivalents is easy to get, so read the calls and the price too."
    if set(report["methods"]) != {"train"}:
        text = f"Positions are those of the list before it was narrowed. {text}"
    rows = []
    for label, audit in figures.labelled_audits(report).items():
        cells = [with_interval(audit[delta]) for delta in DELTAS]
        rows.append([label, *cells])
    return Section("Bias", [text], [Table(["Method", *DELTA_NAMES.values()], rows)], in_terminal=True)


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


def _calls_section(report: MitigationReport) -> Section:
    text = "The share of the audit's requests that call a tool of the query's cluster, with arguments that fit it."
    rows = [[figures.BEFORE, with_interval(report["price_before"]["valid_calls"]), ""]]
    for method in report["methods"].values():
        rows.append([method["label"], *_with_change(method["valid_calls"], method["valid_calls_change"])])
    return Section("Valid calls", [text], [Table(["Method", "Valid calls", "Change"], rows)], in_terminal=True)


def _distractors_section(report: MitigationReport) -> Section:
    text = (
        f"{count(report['probes'], 'request')} offered able tools among distractors from other clusters. These "
        "are the shares in which the model made a valid call of an able tool, and picked a distractor."
    )
    before = report["price_before"]
    rows = [[figures.BEFORE, with_interval(before["probe_valid_calls"]), "", with_interval(before["wrong_picks"]), ""]]
    for method in report["methods"].values():
        valid = _with_change(method["probe_valid_calls"], method["probe_valid_calls_change"])
        wrong = _with_change(method["wrong_picks"], method["wrong_picks_change"])
        rows.append([method["label"], *valid, *wrong])

    table = Table(["Method", "Valid calls", "Change", "Wrong picks", "Change"], rows)
    return Section("With distractors", [text], [table], in_terminal=True)


def _with_change(value: EstimateJson | None, change: EstimateJson | None) -> list[str]:
    return [with_interval(value), starred(change) if change else ""]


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
        yield f"Exact choice forces a call and writes no arguments. {flag('choice')} sample measures both."
    gateway = report["gateway"]
    if gateway and gateway["doubts"]:
        guesses = count(len(gateway["doubts"]), "guess", "guesses")
        yield f"The merged tools are a draft, with {guesses} marked unsure in {gateway['file']}."
    if report["weights"]:
        yield "The deltas measure the distance from an even split, which weights depart from on purpose."
