"""The figures of stage 4. Each function takes scored runs, as `load` gives them or a comparison lists them."""

from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import fmean, mode

import numpy as np

from toolbench.bias.comparison import side_by_side
from toolbench.bias.effects import fit_together
from toolbench.bias.metrics import DELTA_NAMES
from toolbench.bias.settings import AXES, describe_differences, families
from toolbench.bias.sources.reading import read_sources
from toolbench.bias.tally import Tally
from toolbench.core.stats import Estimate
from toolbench.core.types import Json
from toolbench.report.numbers import ordinal
from toolbench.report.plots import Bars, Facet, Grid, Lines, estimate, exactly

Runs = Sequence[Json]

MOST_RUNS, MOST_CLUSTERS = 12, 24  # in one figure
_QUERY_FACETS = _QUERIES = 4
_SHARE = "Share of picks"


def load(*sources: Path | str) -> list[Json]:
    return side_by_side(read_sources([Path(source) for source in sources]))


def varying(runs: Runs, axis: str) -> list[Json]:
    """The most runs that differ in this setting alone, labelled by it."""
    members = next((members for _, members in families(runs, axis)), {})
    labels = describe_differences([run["settings"] for run in members.values()])
    return [{**run, "label": label} for run, label in zip(members.values(), labels, strict=True)]


def tool_shares(runs: Runs) -> Bars | None:
    def facet(cluster: str, scores: dict[str, Json]) -> Facet:
        tools = list(dict.fromkeys(tool for score in scores.values() for tool in score["tool_share"]))
        series = {
            label: [
                Estimate(s["tool_share"][t], *s["tool_interval"][t]) if t in s["tool_share"] else None for t in tools
            ]
            for label, s in scores.items()
        }
        return Facet(f"Cluster {cluster}", short_names(tools), series, _even(scores))

    return _by_cluster(runs, facet, "tool_shares", "Shares by tool. The dashed line is a fair share")


def position_shares(runs: Runs) -> Bars | None:
    def facet(cluster: str, scores: dict[str, Json]) -> Facet:
        places = range(max(len(score["position_share"]) for score in scores.values()))
        series = {
            label: [
                Estimate(s["position_share"][p], *s["position_interval"][p]) if p < _size(s) else None for p in places
            ]
            for label, s in scores.items()
        }
        return Facet(f"Cluster {cluster}", [ordinal(place + 1) for place in places], series, _even(scores))

    return _by_cluster(runs, facet, "position_shares", "Shares by position. The dashed line is a fair share")


def overall_positions(runs: Runs) -> Bars | None:
    size = mode([_size(cluster) for run in runs for cluster in run["clusters"] if cluster["picks"]] or [0])
    rows = {
        run["label"]: [c["position_share"] for c in run["clusters"] if _size(c) == size] for run in runs[:MOST_RUNS]
    }
    series = {label: exactly(map(fmean, zip(*shares, strict=True))) for label, shares in rows.items() if shares}
    facet = Facet("", [ordinal(place + 1) for place in range(size)], series, 1 / max(size, 1))
    title = f"Shares by position, averaged over the clusters of {size} tools"
    return Bars("positions", title, [facet], _SHARE) if size else None


def query_shares(source: Path | str) -> Bars | None:
    """The shares of the first queries of the first record's clusters, each over all its orders and repeats."""
    record = read_sources([Path(source)])[0]
    rosters, facets = record.rosters[:_QUERY_FACETS], []
    for roster in rosters:
        tallies = {query: Tally(roster.id, roster.tools) for query in roster.queries[:_QUERIES]}
        for trial in record.trials:
            if trial.group == roster.id and roster.query(trial) in tallies:
                tallies[roster.query(trial)].add(trial)
        splits = {f"Query {n}": fit_together([tally])[0].plain for n, tally in enumerate(tallies.values(), 1)}
        series = {label: exactly(split.tool.values.tolist()) for label, split in splits.items() if split}
        facets += [Facet(f"Cluster {roster.id}", short_names(roster.tools), series, 1 / len(roster.tools))] * bool(
            series
        )
    title = f"Shares by tool for single queries: {record.settings['model']}"
    return Bars("query_shares", title, facets, _SHARE) if facets else None


def delta_bars(runs: Runs) -> Bars | None:
    facets = [
        Facet(name, [run["label"] for run in runs], {"": [estimate(run[key]) for run in runs]})
        for key, name in DELTA_NAMES.items()
    ]
    return Bars("deltas", "Bias, with 95% intervals", facets, "δ") if runs else None


def cluster_deltas(runs: Runs) -> Bars | None:
    def facet(cluster: str, scores: dict[str, Json]) -> Facet:
        keys = ("delta_api", "delta_pos")
        series = {label: [estimate(score[key]) for key in keys] for label, score in scores.items()}
        return Facet(f"Cluster {cluster}", [DELTA_NAMES[key] for key in keys], series)

    return _by_cluster(runs, facet, "cluster_deltas", "Bias by cluster, with 95% intervals", "δ")


def correlation(runs: Runs) -> Grid | None:
    """Pearson's r of how far each tool's share is from even, among the runs on the first one's benchmark."""
    alike = [run for run in runs if run["benchmark"] == runs[0]["benchmark"]][:MOST_RUNS]
    gaps = [
        {(c["id"], tool): share - 1 / _size(c) for c in run["clusters"] for tool, share in c["tool_share"].items()}
        for run in alike
    ]
    shared = [key for key in gaps[0] if all(key in own for own in gaps)] if len(gaps) > 1 else []
    if len(shared) < 3:
        return None
    with np.errstate(invalid="ignore", divide="ignore"):  # an even split correlates with nothing
        matrix = np.corrcoef([[round(own[key], 12) for key in shared] for own in gaps])
    values = [[None if np.isnan(r) else r for r in row] for row in matrix.tolist()]
    title = f"Do they favour the same tools? Pearson's r of {len(shared)} tools' gaps from a fair share"
    return Grid("correlation", title, [run["label"] for run in alike], values)


def against(runs: Runs, axis: str) -> Lines | None:
    """Each δ against one setting, with a line for each family of runs that differ in it alone."""
    if not (found := families(runs, axis)[:MOST_RUNS]):
        return None
    values = list(dict.fromkeys(value for _, members in found for value in members))
    numbers = sorted(value for value in values if not isinstance(value, str))
    keys = numbers if len(numbers) == len(values) else values
    labels = describe_differences([shared for shared, _ in found])

    def point(run: Json | None, delta: str, place: float | str) -> Estimate | None:
        return estimate(run and run[delta], 1 - 1 / float(place) if axis == "k" else 1)

    facets = [
        Facet(
            name,
            numbers if keys is numbers else [str(key) for key in keys],
            {
                label: [point(m.get(key), delta, key) for key in keys]
                for label, (_, m) in zip(labels, found, strict=True)
            },
        )
        for delta, name in DELTA_NAMES.items()
    ]
    title = f"Bias against {AXES[axis]}" + (", as a share of its greatest value, 1 − 1/K" if axis == "k" else "")
    unit = "Parameters, in billions" if axis == "size" else AXES[axis].capitalize()
    return Lines(f"against_{axis}", title, facets, unit, logarithmic=axis == "size")


def _by_cluster(
    runs: Runs, facet: Callable[[str, dict[str, Json]], Facet], name: str, title: str, axis: str = _SHARE
) -> Bars | None:
    scores: dict[str, dict[str, Json]] = {}
    for run in runs[:MOST_RUNS]:
        for cluster in (cluster for cluster in run["clusters"] if cluster["picks"]):
            scores.setdefault(cluster["id"], {})[run["label"]] = cluster
    for what, size, most in (("runs", len(runs), MOST_RUNS), ("clusters", len(scores), MOST_CLUSTERS)):
        title += f" (the first {most} of {size} {what})" if size > most else ""
    return (
        Bars(name, title, [facet(*entry) for entry in list(scores.items())[:MOST_CLUSTERS]], axis) if scores else None
    )


def short_names(tools: Sequence[str]) -> list[str]:
    """An id's provider, where that is enough to tell the tools apart."""
    providers = [parts[min(1, len(parts) - 2)] if len(parts := tool.split("/")) > 1 else tool for tool in tools]
    return providers if len(set(providers)) == len(tools) else list(tools)


def _size(cluster: Json) -> int:
    return len(cluster["position_share"])


def _even(scores: dict[str, Json]) -> float | None:
    sizes = {_size(score) for score in scores.values()}
    return 1 / sizes.pop() if len(sizes) == 1 else None
