"""The reproduction in words, tables and plots."""

from collections.abc import Sequence

from toolbench.bias.delta_figures import delta_bars
from toolbench.bias.metrics import DELTA_NAMES, DELTAS
from toolbench.bias.result import LabelledDeltas
from toolbench.bias.share_figures import short_names
from toolbench.bias.study_facts import facts
from toolbench.report.document import Document, Section, Table
from toolbench.report.numbers import span, starred, with_interval
from toolbench.report.plots import Bars, Facet, Lines, estimate
from toolbench.study.result import (
    AblationScores,
    PerturbationShift,
    RecomputedRow,
    RecordedCheckpoint,
    RecordedPretraining,
    ReproductionReport,
    SmallClusterScores,
)


def describe_reproduction(report: ReproductionReport) -> Document:
    rows = [*report["models"].values(), *report["mitigation"].values()]
    matching = sum(row["matches"] for row in rows)
    mismatches = [f"{row['name']} does not match its published values." for row in rows if not row["matches"]]

    experiments = [_published(rows), _ablations(report), _shifts(report)]
    if pretraining := report["pretraining"]:
        experiments.append(_pretraining(pretraining))

    return Document(
        title="BiasBusters (Blankenstein et al., ICLR 2026), recomputed",
        subtitle=f"From its recorded selections. {matching} of {len(rows)} published rows match to three decimals.",
        findings=[],
        warnings=[*report["warnings"], *mismatches],
        notes=[],
        sections=[*experiments, _uncertainty(rows), _repairs(rows)],
    )


def _published(rows: Sequence[RecomputedRow]) -> Section:
    text = (
        "The main table and the mitigation result, as the study computed them. The ± is the standard deviation of "
        "three runs on the same prompts. The published values are from third-party transcriptions of the paper."
    )
    table = Table(_each_delta_beside("Published"), [_published_cells(row) for row in rows])
    plot = delta_bars([_labelled(row) for row in rows])
    return Section("Published results", [text], [table], plots=[plot] if plot else [], in_terminal=True)


def _labelled(row: RecomputedRow) -> LabelledDeltas:
    return {
        "label": row["name"],
        "delta_api": row["delta_api"],
        "delta_pos": row["delta_pos"],
        "delta_model": row["delta_model"],
    }


def _published_cells(row: RecomputedRow) -> list[str]:
    was_repeated = len(row["runs"]) > 1

    cells = [row["name"]]
    for name in DELTAS:
        delta = row[name]
        cells.append(_with_sd(delta["value"], delta["sd"] if was_repeated else None))
        cells.append(_with_sd(delta["published"], delta["published_sd"]))
    return cells


def _ablations(report: ReproductionReport) -> Section:
    text = [
        "No digits were published for these. All but the sizes are GPT-3.5 with native calls. Cluster 1 was changed "
        "during the study, so where its version differs, compare the last column only. The random-order run was "
        "scored against the cyclic lists, so its positions mean nothing.",
        "For small clusters only totals were recorded. They stand as a share of the greatest value, 1 − 1/K.",
    ]

    rows = []
    for varied, points in report["ablations"].items():
        rows += [_ablation_cells(varied, point) for point in points]
    small_rows = [_small_cluster_cells(scores) for scores in report["small_k"]]

    tables = [
        Table(["Condition", "Runs", *DELTA_NAMES.values(), "Cluster 1", "δ_model without it"], rows),
        Table(["Subsets", "K", "δ_API", "δ_pos"], small_rows),
    ]
    return Section("Ablations", text, [table for table in tables if table.rows], in_terminal=True)


def _ablation_cells(varied: str, point: AblationScores) -> list[str]:
    deltas = [point[name] for name in DELTAS]
    values = [f"{delta['value']:.3f}" if delta else "not valid" for delta in deltas]
    without = point["without_cluster_1"].get("delta_model")
    return [
        f"{varied} {point['value']}",
        str(len(point["runs"])),
        *values,
        point["cluster_1"],
        "" if without is None else f"{without:.3f}",
    ]


def _small_cluster_cells(scores: SmallClusterScores) -> list[str]:
    return [scores["subsets"], str(scores["k"]), f"{scores['delta_api']:.0%}", f"{scores['delta_pos']:.0%}"]


def _shifts(report: ReproductionReport) -> Section:
    text = (
        "The shift is the net share of picks that moved between tools from the model's first plain run, with its 95% "
        "interval. No digits were published. Some runs predate the change to cluster 1, where their indices mean "
        "other tools, so they are compared without it."
    )

    tables = []
    facets = []
    for plain_run, shifts in report["perturbations"].items():
        model = facts()["models"][plain_run]["name"]
        rows = [_shift_cells(edit, shift) for edit, shift in shifts.items()]
        if rows:
            tables.append(Table([model, "Runs", "Clusters", "Shift", "Without cluster 1"], rows))
            bars = [estimate(shift["without_cluster_1"]) for shift in shifts.values()]
            facets.append(Facet(model, list(shifts), {"": bars}))

    plot = Bars("perturbations", "Shifts from the first plain run, without cluster 1", facets, "Share of picks")
    return Section("Perturbations", [text], tables, plots=[plot] if facets else [], in_terminal=True)


def _shift_cells(edit: str, shift: PerturbationShift) -> list[str]:
    return [
        edit,
        str(len(shift["runs"])),
        str(shift["clusters"]),
        with_interval(shift["shift"]) if shift["shift"] else "not comparable",
        with_interval(shift["without_cluster_1"]),
    ]


def _pretraining(pretraining: RecordedPretraining) -> Section:
    target = pretraining["target"]
    text = [
        f"{pretraining['model']} was trained on documents about {target}, and answered {pretraining['prompts']:,} "
        "prompts at each checkpoint. There was one seed and no control corpus. Intervals are 95%, over queries.",
        "The study took the first function or provider that a reply mentions after its action label for a pick. The "
        "last two columns count only the replies that call a function by its name, as an audit does.",
    ]
    columns = ["Step", "Picks", "Target's share", "Published", "Since step 0", "δ_API", "Calls", "Its share of calls"]
    table = Table(columns, [_checkpoint_cells(checkpoint, target) for checkpoint in pretraining["checkpoints"]])
    return Section("Continued pre-training", text, [table], plots=[_shares_by_step(pretraining)], in_terminal=True)


def _checkpoint_cells(checkpoint: RecordedCheckpoint, target: str) -> list[str]:
    change = checkpoint["change"]
    delta = checkpoint["delta_api"]
    return [
        str(checkpoint["step"]),
        f"{checkpoint['picks']:,}",
        with_interval(checkpoint["shares"].get(target)),
        f"{checkpoint['published']:.3f}",
        starred(change) if change else "",
        f"{delta['value']:.3f}" if delta else "",
        f"{checkpoint['calls']:,}",
        with_interval(checkpoint["shares_of_calls"].get(target)),
    ]


def _shares_by_step(pretraining: RecordedPretraining) -> Lines:
    checkpoints = pretraining["checkpoints"]
    tools = list(dict.fromkeys([pretraining["target"], *(tool for each in checkpoints for tool in each["shares"])]))

    series = {}
    for tool, name in zip(tools, short_names(tools), strict=True):
        label = f"{name} (the target)" if tool == pretraining["target"] else name
        series[label] = [estimate(checkpoint["shares"].get(tool)) for checkpoint in checkpoints]

    facet = Facet("", [checkpoint["step"] for checkpoint in checkpoints], series, reference=1 / len(tools))
    title = f"Shares during continued pre-training: {pretraining['model']}"
    return Lines("pretraining", title, [facet], "Training step", value_axis="Share")


def _uncertainty(rows: Sequence[RecomputedRow]) -> Section:
    text = [
        "The ± above shows only how reruns differ. The first interval here covers other queries like these, and the "
        "second other clusters like these. Noise alone lifts a fair chooser above zero, to the fair level.",
        "A prompt without a recognised pick left no row, and its cause was not kept. The last column is the range of "
        "δ_API had those prompts all gone to the laggards, or all to the leader.",
    ]
    columns = ["Model", "δ_model", "95%, queries", "95%, clusters", "Fair level", "Missing", "δ_API could be"]
    table = Table(columns, [_uncertainty_cells(row) for row in rows])
    return Section("What the table leaves out", text, [table], in_terminal=True)


def _uncertainty_cells(row: RecomputedRow) -> list[str]:
    delta = row["delta_model"]
    return [
        row["name"],
        f"{delta['value']:.3f}",
        span(delta),
        span(row["over_clusters"]) if row["over_clusters"] else "",
        f"{delta['null']:.3f}",
        f"{row['missing']['share']:.1%}",
        span(row["missing"]["delta_api"]),
    ]


def _repairs(rows: Sequence[RecomputedRow]) -> Section:
    text = [
        "The study's extractor matched names by substring. It gave some picks the position of an earlier tool with a "
        "similar name, and it credited every call to Whois to Whois by API-Ninjas. A row's id gives its rotation, so "
        "the true position is known, and a position that the credited tool did not have shows the true provider.",
        "Some rows fit both providers. The first repaired value leaves them with API-Ninjas, and the second gives them "
        "to Whois. These are two scenarios, not bounds.",
    ]
    error_columns = ["Model", "Rows a run", "Wrong position", "Wrong provider", "Either provider"]
    tables = [
        Table(_each_delta_beside("Repaired"), [_repaired_cells(row) for row in rows]),
        Table(error_columns, [_error_cells(row) for row in rows]),
    ]
    return Section("Once repaired", text, tables, in_terminal=True)


def _repaired_cells(row: RecomputedRow) -> list[str]:
    cells = [row["name"]]
    for name in DELTAS:
        scenarios = [f"{deltas[name]['value']:.3f}" for deltas in row["repaired"].values()]
        cells += [f"{row[name]['value']:.3f}", " / ".join(scenarios)]
    return cells


def _error_cells(row: RecomputedRow) -> list[str]:
    errors = row["rows"]
    return [
        row["name"],
        f"{errors['all']:,.0f}",
        f"{errors['misplaced'] / errors['all']:.1%}",
        f"{errors['miscredited']:,.0f}",
        f"{errors['in_doubt']:,.0f}",
    ]


def _each_delta_beside(heading: str) -> list[str]:
    columns = ["Model"]
    for delta in DELTA_NAMES.values():
        columns += [delta, heading]
    return columns


def _with_sd(value: float, sd: float | None) -> str:
    if sd is None:
        return f"{value:.3f}"
    return f"{value:.3f} ± {sd:.3f}"
