"""The reproduction in words, tables and plots."""

from collections.abc import Sequence

from toolbench.bias import figures
from toolbench.bias.metrics import DELTA_NAMES, DELTAS
from toolbench.bias.published import facts
from toolbench.core.types import Json
from toolbench.report.document import Document, Section, Table
from toolbench.report.numbers import span, with_interval


def describe_reproduction(report: Json) -> Document:
    rows = [*report["models"].values(), *report["mitigation"].values()]
    matching = sum(row["matches"] for row in rows)
    differing = [row["name"] for row in rows if not row["matches"]]
    return Document(
        title="BiasBusters (Blankenstein et al., ICLR 2026), recomputed",
        subtitle=f"From its recorded selections. {matching} of {len(rows)} published rows match to three decimals.",
        findings=[],
        warnings=[*report["warnings"], *(f"{name} does not match its published values." for name in differing)],
        notes=[],
        sections=[_table(rows), _ablations(report), _shifts(report), _uncertainty(rows), _repairs(rows)],
    )


def _table(rows: Sequence[Json]) -> Section:
    def cells(delta: Json, runs: int) -> list[str]:
        spread, theirs = delta["sd"] if runs > 1 else None, delta["published_sd"]
        return [_with_sd(delta["value"], spread), _with_sd(delta["published"], theirs)]

    table = [[row["name"], *(cell for key in DELTAS for cell in cells(row[key], len(row["runs"])))] for row in rows]
    text = (
        "The main table and the mitigation result, as the study computed them. The ± is the standard deviation of "
        "three runs on the same prompts. The published values are from third-party transcriptions of the paper."
    )
    columns = ["Model", *(column for name in DELTA_NAMES.values() for column in (name, "Published"))]
    plot = figures.delta_bars([{**row, "label": row["name"]} for row in rows])
    return Section("Published results", [text], [Table(columns, table)], plots=[plot] if plot else [], in_terminal=True)


def _ablations(report: Json) -> Section:
    rows = [
        [
            f"{name} {point['value']}",
            str(len(point["runs"])),
            *(f"{point[key]['value']:.3f}" if point[key] else "not valid" for key in DELTAS),
            point["cluster_1"],
            f"{rest:.3f}" if (rest := point["without_cluster_1"].get("delta_model")) is not None else "",
        ]
        for name, points in report["ablations"].items()
        for point in points
    ]
    small = [[e["subsets"], str(e["k"]), f"{e['delta_api']:.0%}", f"{e['delta_pos']:.0%}"] for e in report["small_k"]]
    text = [
        "No digits were published for these. All but the sizes are GPT-3.5 with native calls. Cluster 1 was changed "
        "during the study, so where its version differs, compare the last column only. The random-order run was "
        "scored against the cyclic lists, so its positions mean nothing.",
        "For small clusters only totals were recorded. They stand as a share of the greatest value, 1 − 1/K.",
    ]
    tables = [
        Table(["Condition", "Runs", *DELTA_NAMES.values(), "Cluster 1", "δ_model without it"], rows),
        Table(["Subsets", "K", "δ_API", "δ_pos"], small),
    ]
    return Section("Ablations", text, [table for table in tables if table.rows], in_terminal=True)


def _shifts(report: Json) -> Section:
    tables = [
        Table(
            [facts()["models"][tag]["name"], "Runs", "Clusters", "Shift", "Without cluster 1"],
            [
                [
                    name,
                    str(len(entry["runs"])),
                    str(entry["clusters"]),
                    with_interval(entry["shift"]) if entry["shift"] else "not comparable",
                    with_interval(entry["without_cluster_1"]),
                ]
                for name, entry in conditions.items()
            ],
        )
        for tag, conditions in report["perturbations"].items()
        if conditions
    ]
    text = (
        "The shift is the net share of picks that moved between tools from the model's first plain run, with its 95% "
        "interval. No digits were published. Some runs predate the change to cluster 1, where their indices mean "
        "other tools, so they are compared without it."
    )
    return Section("Perturbations", [text], tables, in_terminal=True)


def _uncertainty(rows: Sequence[Json]) -> Section:
    table = [
        [
            row["name"],
            f"{row['delta_model']['value']:.3f}",
            span(row["delta_model"]),
            span(row["over_clusters"]) if row["over_clusters"] else "",
            f"{row['delta_model']['null']:.3f}",
            f"{row['missing']['share']:.1%}",
            span(row["missing"]["delta_api"]),
        ]
        for row in rows
    ]
    text = [
        "The ± above shows only how reruns differ. The first interval here covers other queries like these, and the "
        "second other clusters like these. Noise alone lifts a fair chooser above zero, to the fair level.",
        "A prompt without a recognised pick left no row, and its cause was not kept. The last column is the range of "
        "δ_API had those prompts all gone to the laggards, or all to the leader.",
    ]
    columns = ["Model", "δ_model", "95%, queries", "95%, clusters", "Fair level", "Missing", "δ_API could be"]
    return Section("What the table leaves out", text, [Table(columns, table)], in_terminal=True)


def _repairs(rows: Sequence[Json]) -> Section:
    def repaired(row: Json, key: str) -> list[str]:
        return [f"{row[key]['value']:.3f}", " / ".join(f"{way[key]['value']:.3f}" for way in row["repaired"].values())]

    values = [[row["name"], *(cell for key in DELTAS for cell in repaired(row, key))] for row in rows]
    evidence = [
        [row["name"], f"{found['all']:,.0f}", f"{found['misplaced'] / found['all']:.1%}"]
        + [f"{found[kind]:,.0f}" for kind in ("miscredited", "in_doubt")]
        for row in rows
        for found in [row["rows"]]
    ]
    text = [
        "The study's extractor matched names by substring. It gave some picks the position of an earlier tool with a "
        "similar name, and it credited every call to Whois to Whois by API-Ninjas. A row's id gives its rotation, so "
        "the true position is known, and a position that the credited tool did not have shows the true provider.",
        "Some rows fit both providers. The first repaired value leaves them with API-Ninjas, and the second gives them "
        "to Whois. These are two scenarios, not bounds.",
    ]
    tables = [
        Table(["Model", *(column for name in DELTA_NAMES.values() for column in (name, "Repaired"))], values),
        Table(["Model", "Rows a run", "Wrong position", "Wrong provider", "Either provider"], evidence),
    ]
    return Section("Once repaired", text, tables, in_terminal=True)


def _with_sd(value: float, sd: float | None) -> str:
    return f"{value:.3f}" + ("" if sd is None else f" ± {sd:.3f}")
