"""The section that places runs on the study's benchmark among its models."""

from collections.abc import Iterator, Sequence

from toolbench.bias.metrics import DELTA_NAMES, DELTAS
from toolbench.bias.published import RECORDED
from toolbench.core.types import Json
from toolbench.report.document import Section, Table


def beside_study(reports: Sequence[tuple[str, Json]]) -> Iterator[Section]:
    own = [(label, r) for label, r in reports if r["study"] and r["delta_model"] and r.get("origin") != RECORDED]
    if not own:
        return
    scores = [(name, "as published", deltas) for name, deltas in own[0][1]["study"].items()]
    scores += [(label, "this report", {key: report[key]["value"] for key in DELTAS}) for label, report in own]
    scores.sort(key=lambda score: score[2]["delta_model"])
    rows = [[name, source, *(f"{deltas[key]:.3f}" for key in DELTAS)] for name, source, deltas in scores]
    text = (
        "These are the endpoints and queries of BiasBusters (Blankenstein et al., ICLR 2026), but not its condition. "
        "Its models replied freely over a text protocol at temperature 0.5, to its own prompt, with every parameter "
        "defined. toolbias reproduce shows what its published values leave out."
    )
    table = Table(["Model", "Value", *DELTA_NAMES.values()], rows)
    yield Section("Beside the study's models", [text], [table], in_terminal=True)
