"""A comparison in words, tables and plots."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from toolbench.bias.delta_figures import against, correlation, delta_bars, paired_bars
from toolbench.bias.metrics import DELTA_NAMES, DELTAS
from toolbench.bias.published import RECORDED
from toolbench.bias.published_view import beside_study
from toolbench.bias.result import ComparedPair, ComparedRun, ComparisonReport, RepeatedCondition
from toolbench.bias.settings import AXES
from toolbench.bias.share_figures import cluster_deltas, position_shares, tool_shares
from toolbench.bias.stickiness_view import conversations_compared
from toolbench.bias.view import audit_advice, shares_of_calls
from toolbench.core.text import count
from toolbench.report.document import Document, Section, Table
from toolbench.report.numbers import NO_SCORE, signed_with_interval, span, with_interval


def describe_comparison(report: ComparisonReport) -> Document:
    runs = report["runs"]
    benchmarks = {run["benchmark"] for run in runs}
    labelled = [(run["label"], run) for run in runs]
    return Document(
        title="Tool-selection bias, side by side",
        subtitle=f"{count(len(runs), 'run')} on {count(len(benchmarks), 'benchmark')}",
        findings=[],
        warnings=list(_warnings(report)),
        notes=[],
        sections=[
            _scores(runs),
            *_repeats(report["conditions"]),
            *conversations_compared(runs),
            *shares_of_calls(runs),
            *_paired_differences(report["condition_pairs"] or report["pairs"]),
            *beside_study(labelled),
            _figures(runs),
            _method(runs),
        ],
        commands=audit_advice(runs),
    )


def _scores(runs: Sequence[ComparedRun]) -> Section:
    text = "Each δ is the share of picks that would have to move for an even split, with its 95% interval."
    if any(run["origin"] == RECORDED for run in runs):
        text += " The study's models are scored with their positions and providers repaired, and not as published."

    columns = ["Run", *DELTA_NAMES.values(), "Fair δ", "No pick", "Provider", "Position"]
    tables = [Table(columns, [_score_row(run) for run in runs])]

    causes = []
    for run in runs:
        causes += [[run["label"], cause, f"{times:,}"] for cause, times in run["causes"].items()]
    if causes:
        tables.append(Table(["Run", "Cause", "Trials without a pick"], causes))
    return Section("Scores", [text], tables, in_terminal=True)


def _score_row(run: ComparedRun) -> list[str]:
    deltas = [with_interval(run[name]) for name in DELTAS]
    fair = f"{run['delta_model']['null']:.3f}" if run["delta_model"] else ""
    picked = run["outcomes"]["picked"] / max(run["trials"], 1)
    return [run["label"], *deltas, fair, f"{1 - picked:.0%}", *run["verdict"].values()]


def _repeats(conditions: Sequence[RepeatedCondition]) -> Iterator[Section]:
    if not conditions:
        return

    rows = []
    for condition in conditions:
        means = [condition[name] for name in DELTAS]
        cells = [f"{mean['value']:.3f} ± {mean['sd']:.3f}" if mean else NO_SCORE for mean in means]
        overall = condition["delta_model"]
        rows.append([condition["label"], str(len(condition["runs"])), *cells, span(overall) if overall else ""])

    text = (
        "The mean and standard deviation of runs that differ by their seed alone. Repeats ask the same queries, so the "
        "deviation shows only the noise of sampling. The 95% interval of δ_model covers other queries too."
    )
    table = Table(["Condition", "Seeds", *DELTA_NAMES.values(), "95% interval"], rows)
    yield Section("Over seeds", [text], [table], in_terminal=True)


def _paired_differences(pairs: Sequence[ComparedPair]) -> Iterator[Section]:
    if not pairs:
        return

    by_baseline = defaultdict(list)
    for pair in pairs:
        by_baseline[pair["before"]].append(pair)

    tables = []
    for baseline, own_pairs in by_baseline.items():
        tables.append(Table([f"Less {baseline}", *DELTA_NAMES.values()], [_change_row(pair) for pair in own_pairs]))
        tables.append(Table(["Run", "Shift", "Clusters", "Queries"], [_shift_row(pair) for pair in own_pairs]))

    text = (
        "Each row is that run less the one in the heading, on the queries that both ran. Each interval is a 95% one. "
        "A * marks a change that is shown even after a correction for the number of rows. The shift is the "
        "net share of picks that moved between tools."
    )
    edits = []
    for pair in pairs:
        edits += [[pair["after"], pair["before"], difference] for difference in pair["differences"]]
    if edits:
        tables.append(Table(["Run", "Against", "What differs in the benchmark"], edits, prose=True))
    yield Section("Paired differences", [text], tables, plots=[paired_bars(pairs)], in_terminal=True)


def _change_row(pair: ComparedPair) -> list[str]:
    changes = [signed_with_interval(pair[name]) + (" *" if pair["differs"][name] else "") for name in DELTAS]
    return [pair["after"], *changes]


def _shift_row(pair: ComparedPair) -> list[str]:
    return [pair["after"], with_interval(pair["shift"]), f"{pair['clusters']:,}", f"{pair['queries']:,}"]


def _figures(runs: Sequence[ComparedRun]) -> Section:
    trends = [against(runs, axis) for axis in AXES if axis != "model"]
    plots = [
        delta_bars(runs),
        *trends,
        correlation(runs),
        tool_shares(runs),
        position_shares(runs),
        cluster_deltas(runs),
    ]
    return Section("Figures", ["Whiskers are 95% intervals."], plots=[plot for plot in plots if plot])


def _warnings(report: ComparisonReport) -> Iterator[str]:
    for pair in report["unpaired"]:
        yield f"'{pair['after']}' is not paired with '{pair['before']}', because {pair['reason']}."

    runs = report["runs"]
    choices = {run["settings"].get("choice", "sample") for run in runs}
    if len(choices) > 1:
        yield "Forced choice and free sampling are different conditions, and these runs mix them."

    concerned = defaultdict(list)
    for run in runs:
        for warning in run["warnings"]:
            concerned[warning].append(run["label"])
    for warning, labels in concerned.items():
        is_common = len(runs) > 1 and len(labels) == len(runs)
        subject = "Every run" if is_common else "; ".join(labels)
        yield f"{subject}: {warning}"


def _method(runs: Sequence[ComparedRun]) -> Section:
    rows = []
    for run in runs:
        settings = ", ".join(f"{name} {value}" for name, value in run["settings"].items())
        condition = f"{run['origin']}, {count(run['trials'], 'trial')}. {settings}"
        rows.append([run["label"], run["source"], condition])

    text = (
        "Intervals take whole queries as their units, and a paired one has the same for both runs. They cover other "
        "queries like these, not other clusters. Repeated runs of one condition are averaged."
    )
    return Section("Method", [text], [Table(["Run", "Source", "Condition"], rows, prose=True)])
