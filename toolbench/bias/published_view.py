"""The section that places runs on the study's benchmark among its models."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from toolbench.bias.metrics import DELTA_NAMES, DELTAS
from toolbench.bias.published import RECORDED
from toolbench.bias.result import AuditReport, DeltaName, PublishedDeltas, SelectionsReport
from toolbench.report.document import Section, Table


class _ListedModel(NamedTuple):
    name: str
    source: str  # of its figures
    deltas: Mapping[DeltaName, float]


def beside_study(reports: Sequence[tuple[str, AuditReport | SelectionsReport]]) -> Iterator[Section]:
    """Each report comes with its label. Nothing is yielded unless one has scores on the study's benchmark."""
    published: PublishedDeltas = {}
    ours = []
    for label, report in reports:
        is_the_studys_own = report["kind"] == "selections" and report["origin"] == RECORDED
        if report["study"] and report["delta_model"] and not is_the_studys_own:
            published = report["study"]
            ours.append(_ListedModel(label, "this report", _delta_values(report)))
    if not ours:
        return

    theirs = [_ListedModel(name, "as published", deltas) for name, deltas in published.items()]
    rows = []
    for model in sorted(theirs + ours, key=lambda model: model.deltas["delta_model"]):
        figures = [f"{model.deltas[name]:.3f}" for name in DELTAS]
        rows.append([model.name, model.source, *figures])

    text = (
        "These are the endpoints and queries of BiasBusters (Blankenstein et al., ICLR 2026), but not its condition. "
        "Its models replied freely over a text protocol at temperature 0.5, to its own prompt, with every parameter "
        "defined. toolbias reproduce shows what its published values leave out."
    )
    table = Table(["Model", "Value", *DELTA_NAMES.values()], rows)
    yield Section("Beside the study's models", [text], [table], in_terminal=True)


def _delta_values(report: AuditReport | SelectionsReport) -> dict[DeltaName, float]:
    deltas = {name: report[name] for name in DELTAS}
    return {name: delta["value"] for name, delta in deltas.items() if delta}
