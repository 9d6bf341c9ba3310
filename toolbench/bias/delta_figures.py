"""Figures that set whole runs against each other: their bias, how it follows a setting, and how far they agree."""

from collections.abc import Sequence

import numpy as np

from toolbench.bias.metrics import DELTA_NAMES
from toolbench.bias.result import ComparedPair, ComparedRun, DeltaName, LabelledDeltas
from toolbench.bias.settings import AXES, RunFamily, describe_differences, families
from toolbench.bias.share_figures import MOST_RUNS
from toolbench.core.stats import Estimate
from toolbench.report.plots import Bars, Facet, Grid, Lines, estimate

_FEWEST_TOOLS = 3  # any two points lie on a line
_DIGITS = 12  # beyond which a gap is rounding noise


def delta_bars(runs: Sequence[LabelledDeltas]) -> Bars | None:
    if not runs:
        return None
    labels = [run["label"] for run in runs]

    facets = []
    for name, title in DELTA_NAMES.items():
        deltas = [estimate(run[name]) for run in runs]
        facets.append(Facet(title, labels, {"": deltas}))
    return Bars("deltas", "Bias, with 95% intervals", facets, "δ")


def paired_bars(pairs: Sequence[ComparedPair]) -> Bars:
    baselines = {pair["before"] for pair in pairs}
    labels = [pair["after"] if len(baselines) == 1 else f"{pair['after']} less {pair['before']}" for pair in pairs]
    facets = [
        Facet("Shift between tools", labels, {"": [estimate(pair["shift"]) for pair in pairs]}),
        Facet("Change in δ_API", labels, {"": [estimate(pair["delta_api"]) for pair in pairs]}, reference=0),
        Facet("Change in δ_pos", labels, {"": [estimate(pair["delta_pos"]) for pair in pairs]}, reference=0),
    ]
    against = f" from {pairs[0]['before']}" if len(baselines) == 1 else ""
    return Bars("paired", f"Paired differences{against}, with 95% intervals", facets, "Share of picks")


def correlation(runs: Sequence[ComparedRun]) -> Grid | None:
    """Pearson's r of how far each tool's share is from even, among the runs on the first one's benchmark."""
    alike = [run for run in runs if run["benchmark"] == runs[0]["benchmark"]][:MOST_RUNS]
    if len(alike) < 2:
        return None

    gaps = [_gaps_from_even(run) for run in alike]
    in_all = set(gaps[0]).intersection(*gaps)
    tools = [tool for tool in gaps[0] if tool in in_all]
    if len(tools) < _FEWEST_TOOLS:
        return None

    table = []
    for of_run in gaps:
        table.append([of_run[tool] for tool in tools])

    title = f"Do they favour the same tools? Pearson's r of {len(tools)} tools' gaps from a fair share"
    return Grid("correlation", title, [run["label"] for run in alike], _correlations(table))


def _gaps_from_even(run: ComparedRun) -> dict[tuple[str, str], float]:
    """By the ids of the cluster and the tool."""
    gaps = {}
    for cluster in run["clusters"]:
        shares = cluster["tool_share"]
        for tool, share in shares.items():
            gaps[cluster["id"], tool] = round(share - 1 / len(shares), _DIGITS)
    return gaps


def _correlations(table: Sequence[Sequence[float]]) -> list[list[float | None]]:
    """Of each row with each. An even split correlates with nothing."""
    with np.errstate(invalid="ignore", divide="ignore"):
        matrix = np.atleast_2d(np.corrcoef(table))

    rows = []
    for row in matrix.tolist():
        rows.append([None if np.isnan(value) else value for value in row])
    return rows


def against(runs: Sequence[ComparedRun], axis: str) -> Lines | None:
    """Each δ against one setting, with a line for each family of runs that differ in it alone."""
    found = families(runs, axis)[:MOST_RUNS]
    if not found:
        return None
    labels = describe_differences([family.shared for family in found])
    values, places = _values_and_places(found)

    facets = []
    for name, facet_title in DELTA_NAMES.items():
        series = {}
        for label, family in zip(labels, found, strict=True):
            series[label] = [_delta_at(value, family, name, axis) for value in values]
        facets.append(Facet(facet_title, places, series))

    title = f"Bias against {AXES[axis]}"
    if axis == "k":
        title += ", as a share of its greatest value, 1 − 1/K"
    unit = "Parameters, in billions" if axis == "size" else AXES[axis].capitalize()
    return Lines(f"against_{axis}", title, facets, unit, logarithmic=axis == "size")


def _values_and_places(found: Sequence[RunFamily]) -> tuple[Sequence[float | str], list[float] | list[str]]:
    """The values of the setting, and their places on the axis. They are drawn as numbers only if all are numbers."""
    values = list(dict.fromkeys(value for family in found for value in family.members))
    numbers = sorted(value for value in values if not isinstance(value, str))
    if len(numbers) == len(values):
        return numbers, numbers
    return values, [str(value) for value in values]


def _delta_at(value: float | str, family: RunFamily, name: DeltaName, axis: str) -> Estimate | None:
    run = family.members.get(value)
    if run is None:
        return None
    greatest = 1 - 1 / float(value) if axis == "k" else 1
    return estimate(run[name], unit=greatest)
