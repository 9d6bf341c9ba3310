"""Figures of how the picks are shared out, mostly with a facet for each cluster."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from statistics import fmean, mode

from toolbench.bias.effects import fit_together
from toolbench.bias.metrics import DELTA_NAMES
from toolbench.bias.result import ClusterScores, DeltaName, LabelledScores
from toolbench.bias.selections import Roster, Selections
from toolbench.bias.sources.reading import read_sources
from toolbench.bias.tally import Tally
from toolbench.core.stats import Estimate
from toolbench.report.numbers import ordinal
from toolbench.report.plots import Bars, Facet, estimate, exactly

# In one figure.
MOST_RUNS = 12
_MOST_CLUSTERS = 24
_QUERY_CLUSTERS = 4
_QUERIES = 4

_SHARE = "Share of picks"

_ScoresByRun = Mapping[str, ClusterScores]
"""Those of one cluster, by the label of the run."""


def tool_shares(runs: Sequence[LabelledScores]) -> Bars | None:
    return _by_cluster(runs, _tool_facet, "tool_shares", "Shares by tool. The dashed line is a fair share")


def _tool_facet(title: str, by_run: _ScoresByRun) -> Facet:
    tools = list(dict.fromkeys(tool for scores in by_run.values() for tool in scores["tool_share"]))
    series = {}
    for label, scores in by_run.items():
        series[label] = [_tool_share(scores, tool) for tool in tools]
    return Facet(title, short_names(tools), series, _fair_share(by_run))


def _tool_share(scores: ClusterScores, tool: str) -> Estimate | None:
    if tool not in scores["tool_interval"]:
        return None
    return Estimate(scores["tool_share"][tool], *scores["tool_interval"][tool])


def position_shares(runs: Sequence[LabelledScores]) -> Bars | None:
    return _by_cluster(runs, _position_facet, "position_shares", "Shares by position. The dashed line is a fair share")


def _position_facet(title: str, by_run: _ScoresByRun) -> Facet:
    size = max(_size(scores) for scores in by_run.values())
    series = {}
    for label, scores in by_run.items():
        series[label] = [_position_share(scores, place) for place in range(size)]
    return Facet(title, _ordinals(size), series, _fair_share(by_run))


def _position_share(scores: ClusterScores, place: int) -> Estimate | None:
    if place >= _size(scores):
        return None
    return Estimate(scores["position_share"][place], *scores["position_interval"][place])


def cluster_deltas(runs: Sequence[LabelledScores]) -> Bars | None:
    return _by_cluster(runs, _delta_facet, "cluster_deltas", "Bias by cluster, with 95% intervals", axis="δ")


def _delta_facet(title: str, by_run: _ScoresByRun) -> Facet:
    shown: list[DeltaName] = ["delta_api", "delta_pos"]
    series = {}
    for label, scores in by_run.items():
        series[label] = [estimate(scores[name]) for name in shown]
    return Facet(title, [DELTA_NAMES[name] for name in shown], series)


def overall_positions(runs: Sequence[LabelledScores]) -> Bars | None:
    sizes = [_size(cluster) for run in runs for cluster in run["clusters"] if cluster["picks"]]
    if not sizes:
        return None
    size = mode(sizes)

    series = {}
    for run in runs[:MOST_RUNS]:
        shares = [cluster["position_share"] for cluster in run["clusters"] if _size(cluster) == size]
        if shares:
            means = [fmean(at_place) for at_place in zip(*shares, strict=True)]
            series[run["label"]] = exactly(means)

    title = f"Shares by position, averaged over the clusters of {size} tools"
    facet = Facet("", _ordinals(size), series, reference=1 / size)
    return Bars("positions", title, [facet], _SHARE)


def query_shares(source: Path | str) -> Bars | None:
    """The shares of the first queries of the first record's clusters, each over all its orders and repeats."""
    record = read_sources([Path(source)])[0]
    facets = [_query_facet(record, roster) for roster in record.rosters[:_QUERY_CLUSTERS]]
    shown = [facet for facet in facets if facet.series]
    if not shown:
        return None
    return Bars("query_shares", f"Shares by tool for single queries: {record.settings['model']}", shown, _SHARE)


def _query_facet(record: Selections, roster: Roster) -> Facet:
    tallies = {query: Tally(roster.id, roster.tools) for query in roster.queries[:_QUERIES]}
    for trial in record.trials:
        if trial.group == roster.id and roster.query(trial) in tallies:
            tallies[roster.query(trial)].add(trial)

    series = {}
    for number, tally in enumerate(tallies.values(), 1):
        [fitted] = fit_together([tally])
        if fitted.plain:
            series[f"Query {number}"] = exactly(fitted.plain.tool.values.tolist())
    return Facet(f"Cluster {roster.id}", short_names(roster.tools), series, reference=1 / len(roster.tools))


def short_names(tools: Sequence[str]) -> list[str]:
    """An id's provider, where that is enough to tell the tools apart."""
    providers = [_provider(tool) for tool in tools]
    if len(set(providers)) == len(tools):
        return providers
    return list(tools)


def _provider(tool: str) -> str:
    """An id is provider/name, or category/provider/name."""
    parts = tool.split("/")
    return parts[1] if len(parts) > 2 else parts[0]


def _by_cluster(
    runs: Sequence[LabelledScores],
    make_facet: Callable[[str, _ScoresByRun], Facet],
    name: str,
    title: str,
    axis: str = _SHARE,
) -> Bars | None:
    clusters: dict[str, dict[str, ClusterScores]] = defaultdict(dict)
    for run in runs[:MOST_RUNS]:
        for cluster in run["clusters"]:
            if cluster["picks"]:
                clusters[cluster["id"]][run["label"]] = cluster
    if not clusters:
        return None

    if len(runs) > MOST_RUNS:
        title += f" (the first {MOST_RUNS} of {len(runs)} runs)"
    if len(clusters) > _MOST_CLUSTERS:
        title += f" (the first {_MOST_CLUSTERS} of {len(clusters)} clusters)"

    shown = list(clusters)[:_MOST_CLUSTERS]
    facets = [make_facet(f"Cluster {cluster}", clusters[cluster]) for cluster in shown]
    return Bars(name, title, facets, axis)


def _size(cluster: ClusterScores) -> int:
    return len(cluster["position_share"])


def _ordinals(size: int) -> list[str]:
    return [ordinal(place + 1) for place in range(size)]


def _fair_share(by_run: _ScoresByRun) -> float | None:
    """None if the cluster's size differs between the runs."""
    sizes = {_size(scores) for scores in by_run.values()}
    return 1 / sizes.pop() if len(sizes) == 1 else None
