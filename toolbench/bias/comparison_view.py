"""A comparison in words, tables and plots."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from toolbench.bias import figures
from toolbench.bias.metrics import DELTA_NAMES, DELTAS
from toolbench.bias.published import RECORDED
from toolbench.bias.published_view import beside_study
from toolbench.bias.settings import AXES
from toolbench.bias.view import audit_advice
from toolbench.core.text import count
from toolbench.core.types import Json
from toolbench.report.document import Document, Section, Table
from toolbench.report.numbers import starred, with_interval


def describe_comparison(report: Json) -> Document:
    runs = report["runs"]
    trends = [figures.against(runs, axis) for axis in AXES if axis != "model"]
    shares = [draw(runs) for draw in (figures.tool_shares, figures.position_shares, figures.cluster_deltas)]
    plots = [plot for plot in (figures.delta_bars(runs), *trends, figures.correlation(runs), *shares) if plot]
    refusals = [
        f"'{r['after']}' is not paired with '{r['before']}', because {r['reason']}." for r in report["unpaired"]
    ]
    return Document(
        title="Tool-selection bias, side by side",
        subtitle=f"{count(len(runs), 'run')} on {count(len({run['benchmark'] for run in runs}), 'benchmark')}",
        findings=[],
        warnings=[*refusals, *_warnings(runs)],
        notes=[],
        sections=[
            _scores(runs),
            *_pairs(report["pairs"]),
            *beside_study([(run["label"], run) for run in runs]),
            Section("Figures", ["Whiskers are 95% intervals."], plots=plots),
            _sources(runs),
        ],
        commands=audit_advice(runs),
    )


def _scores(runs: Sequence[Json]) -> Section:
    rows = [
        [
            run["label"],
            *(with_interval(run[key]) for key in DELTAS),
            f"{run['delta_model']['null']:.3f}" if run["delta_model"] else "",
            f"{1 - run['outcomes']['picked'] / max(run['trials'], 1):.0%}",
            *run["verdict"].values(),
        ]
        for run in runs
    ]
    text = "Each δ is the share of picks that would have to move for an even split, with its 95% interval."
    if any(run["origin"] == RECORDED for run in runs):
        text += " The study's models are scored with their positions and providers repaired, and not as published."
    columns = ["Run", *DELTA_NAMES.values(), "Fair δ", "No pick", "Provider", "Position"]
    causes = [[run["label"], cause, f"{times:,}"] for run in runs for cause, times in run["causes"].items()]
    tables = [Table(columns, rows), *([Table(["Run", "Cause", "Trials without a pick"], causes)] if causes else [])]
    return Section("Scores", [text], tables, in_terminal=True)


def _pairs(pairs: Sequence[Json]) -> Iterator[Section]:
    tables = []
    for first in dict.fromkeys(pair["before"] for pair in pairs):
        own = [pair for pair in pairs if pair["before"] == first]
        changes = [[pair["after"], *(starred(pair[key]) for key in DELTAS)] for pair in own]
        shifts = [[pair["after"], with_interval(pair["shift"]), f"{pair['queries']:,}"] for pair in own]
        tables += [Table([f"Less {first}", *DELTA_NAMES.values()], changes), Table(["Run", "Shift", "Queries"], shifts)]
    text = (
        "Each row is that run less the one in the heading, on the queries that both ran. A * marks an interval that "
        "leaves out zero, with no correction for the number of rows. The shift is the net share of picks that moved "
        "between tools."
    )
    if tables:
        yield Section("Paired differences", [text], tables, in_terminal=True)


def _warnings(runs: Sequence[Json]) -> Iterator[str]:
    if len({run["settings"].get("choice", "sample") for run in runs}) > 1:
        yield "Forced choice and free sampling are different conditions, and these runs mix them."
    concerned = defaultdict[str, list[str]](list)
    for run in runs:
        for warning in run["warnings"]:
            concerned[warning].append(run["label"])
    for warning, labels in concerned.items():
        yield f"{'Every run' if len(labels) == len(runs) > 1 else '; '.join(labels)}: {warning}"


def _sources(runs: Sequence[Json]) -> Section:
    rows = [
        [
            run["label"],
            run["source"],
            f"{run['origin']}, {count(run['trials'], 'trial')}. "
            + ", ".join(f"{k} {v}" for k, v in run["settings"].items()),
        ]
        for run in runs
    ]
    text = (
        "Intervals resample whole queries, and a paired one draws the same queries for both runs. They cover other "
        "queries like these, not other clusters. Repeated runs of one condition are averaged."
    )
    return Section("Method", [text], [Table(["Run", "Source", "Condition"], rows, prose=True)])
