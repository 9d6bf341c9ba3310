"""A gate's result, at the top of the report that it judged."""

from dataclasses import replace

from toolbench.bias.result import ClusterCheck, GateCheck, GateFailure, GateResult
from toolbench.core.errors import flag
from toolbench.core.text import count
from toolbench.report.document import Document, Finding, Section, Table
from toolbench.report.numbers import signed_with_interval, with_interval

_FAILURES: dict[GateFailure, str] = {
    "worse": "worse than the baseline",
    "biased": "biased by provider",
    "no_score": "no score",
    "undecided": "not shown to be fair",
}


def with_gate(document: Document, gate: GateResult | None) -> Document:
    if not gate:
        return document
    return replace(
        document,
        findings=[_finding(gate), *document.findings],
        sections=[_section(gate), *document.sections],
        warnings=[*gate["warnings"], *document.warnings],
    )


def failures(gate: GateResult) -> str:
    """Each cause, and where it was found."""
    causes = []
    for failure, words in _FAILURES.items():
        if clusters := [cluster["id"] for cluster in gate["clusters"] if cluster["failure"] == failure]:
            causes.append(f"{words} in {', '.join(clusters)}")
        elif gate["mean"] and gate["mean"]["failure"] == failure:
            causes.append(f"{words} in the mean over clusters")
    return "; ".join(causes)


def _finding(gate: GateResult) -> Finding:
    if not gate["passed"]:
        causes = failures(gate)
        return Finding("Gate", "failed", f"{causes[0].upper()}{causes[1:]}.", _evidence(gate))

    if gate["baseline"]:
        headline = "No cluster is shown to have got worse and to be beyond the margin."
    elif gate["fail_on"] == "undecided":
        headline = "Every cluster is fair by provider."
    else:
        headline = "No cluster is shown to be biased by provider."

    verdicts = [cluster["verdict"] for cluster in gate["clusters"]]
    tallied = ", ".join(f"{verdicts.count(verdict)} {verdict}" for verdict in sorted(set(verdicts)))
    return Finding("Gate", "passed", headline, f"{count(len(verdicts), 'cluster')}: {tallied}.")


def _evidence(gate: GateResult) -> str:
    failed = [cluster for cluster in gate["clusters"] if cluster["failure"]]
    sentences = dict.fromkeys(map(_reason, failed))
    return " ".join(sentences) or "No single cluster shows it, but together they do."


def _reason(cluster: ClusterCheck) -> str:
    tool = cluster["favoured"]
    if not cluster["picks"]:
        return f"No pick among rivals was scored in {cluster['id']}."
    if not tool:
        advice = f"With {flag('weights')}, the shares are judged as they fell."
        return f"In {cluster['id']} the order varied too little to tell provider from position. {advice}"
    if cluster["failure"] == "undecided":
        return "More queries would narrow the intervals."
    return f"In {cluster['id']}, {tool['id']} gets {tool['share']:.0%} against a target of {tool['target']:.0%}."


def _section(gate: GateResult) -> Section:
    rows = [[cluster["id"], *_cells(cluster, gate), _favoured(cluster)] for cluster in gate["clusters"]]
    if gate["mean"]:
        rows.append(["Their mean", *_cells(gate["mean"], gate), ""])

    target = "the target weights" if gate["weights"] else "an even split"
    text = f"The gate's δ is the share of picks that would have to move between tools to meet {target}."
    if gate["mean"]:
        text += " Each cluster's lower end is corrected for their number."
    if gate["baseline"]:
        text += f" The baseline is {gate['baseline']}."

    change = ["Since the baseline"] if gate["baseline"] else []
    columns = ["Cluster", "Gate", "δ", "Provider", *change, "Most favoured"]
    return Section("The gate", [text], [Table(columns, rows)], in_terminal=True)


def _cells(check: GateCheck, gate: GateResult) -> list[str]:
    cells = ["fails" if check["failure"] else "passes", with_interval(check["delta"], 2), check["verdict"]]
    if gate["baseline"]:
        cells.append(signed_with_interval(check["change"], 2) if check["change"] else "not paired")
    return cells


def _favoured(cluster: ClusterCheck) -> str:
    tool = cluster["favoured"]
    return f"{tool['id']}: {tool['share']:.0%} for {tool['target']:.0%}" if tool else ""
