"""Confusion runs in words and plots: one, or several side by side."""

from collections.abc import Iterator

from toolbench.core.text import count
from toolbench.core.types import Json
from toolbench.report.document import Document, Section, Table
from toolbench.report.numbers import dollars, starred, with_interval
from toolbench.report.plots import Bars, Facet, Grid, Plot, estimate
from toolbench.runner.summary import describe_outcomes, describe_spending

_BASELINES = {"chance": "Chance", "query_blind": "Never reads the query", "tfidf": "TF-IDF"}
_REASONING = {"judge_score": "Judge (1 to 5)", "bertscore_f1": "BERTScore F1", "consistency": "Consistency"}
_BREAKDOWNS = {"by_difficulty": "Difficulty", "by_position": "Position of the right tool", "by_group": "Group"}
_MISTAKES = 5


def describe_confusion(report: Json) -> Document:
    """For the report of one run, or of several."""
    everyone = report.get("variants") or {report["label"]: report}
    variants = {label: each for label, each in everyone.items() if each["rows"]}
    dataset = next(iter(everyone.values()))["dataset"]
    subtitle = (
        f"{count(dataset['rows'], 'row')} from {count(dataset['templates'], 'template')} of {dataset['name']} "
        f"({', '.join(dataset['splits'])}). {dataset['in_group_share']:.1%} of distractors are in-group."
    )
    sections = [*_accuracy(variants, report.get("pairs", [])), *_reasoning(variants), *_matrices(variants)]
    title = "Near-miss tools" if "variants" in report else f"Near-miss tools: {report['label']}"
    return Document(title, subtitle, [], report["warnings"], [*report.get("notes", ()), *_notes(everyone)], sections)


def _accuracy(variants: Json, pairs: list[Json]) -> Iterator[Section]:
    if not variants:
        return
    guesses = next(iter(variants.values()))["baselines"]
    rows = [
        [
            label,
            *(with_interval(each[key]) for key in ("accuracy", "macro_f1")),
            starred(each["baselines"]["tfidf"]["lead"]),
        ]
        for label, each in variants.items()
    ]
    rows += [[label, with_interval(guesses[name]), "", ""] for name, label in _BASELINES.items()]
    text = (
        "A reply that cannot be read is wrong. The second baseline guesses in the group with the most candidates. "
        "Intervals are 95%, over templates, and a * marks one that leaves out zero."
    )
    bars = [*(estimate(each["accuracy"]) for each in variants.values()), *(estimate(guesses[n]) for n in _BASELINES)]
    plot = Bars("accuracy", "Accuracy", [Facet("", [*variants, *_BASELINES.values()], {"": bars})], "Accuracy")
    table = Table(["", "Accuracy", "Macro F1", "Lead over TF-IDF"], rows)
    yield Section("Accuracy", [text], [table], plots=[plot], in_terminal=True)
    if pairs:
        changes = [[f"{pair['after']} − {pair['before']}", starred(pair["accuracy"])] for pair in pairs]
        text = "On the same rows. Each pair is tested by itself."
        yield Section("Differences", [text], [Table(["Pair", "Accuracy"], changes)], in_terminal=len(pairs) <= 3)
    tables = [_breakdown(variants, key, title) for key, title in _BREAKDOWNS.items()]
    yield Section("Accuracy in detail", tables=tables, plots=[_heat_map(variants)], in_terminal=len(variants) == 1)


def _breakdown(variants: Json, key: str, title: str) -> Table:
    values = dict.fromkeys(value for each in variants.values() for value in each[key])
    rows = [[value, *(with_interval(each[key].get(value), 2) for each in variants.values())] for value in values]
    return Table([title, *(variants if len(variants) > 1 else ["Accuracy"])], rows)


def _heat_map(variants: Json) -> Plot:
    groups = sorted({group for each in variants.values() for group in each["by_group"]})
    values = [[each["by_group"].get(group, {}).get("value") for group in groups] for each in variants.values()]
    return Grid("groups", "Accuracy by the right tool's group", list(variants), values, groups, signed=False)


def _reasoning(variants: Json) -> Iterator[Section]:
    if not (keys := [key for key in _REASONING if any(each[key] for each in variants.values())]):
        return
    rows = [[label, *(with_interval(each[key]) for key in keys)] for label, each in variants.items()]
    facets = [
        Facet(_REASONING[key], list(variants), {"": [estimate(each[key]) for each in variants.values()]})
        for key in keys
        if key == "judge_score" and len(variants) > 1
    ]
    text = (
        "Consistency is the share of replies whose reasoning is about the tool that they chose, right or wrong. "
        "A reply without reasoning gets the lowest score."
    )
    plots = [Bars("judge", "The judge's score", facets, "Score")] if facets else []
    yield Section(
        "Reasoning", [text], [Table(["", *(_REASONING[k] for k in keys)], rows)], plots=plots, in_terminal=True
    )


def _matrices(variants: Json) -> Iterator[Section]:
    """Of the most accurate variant. report.json has them all."""
    if not variants:
        return
    best = max(variants, key=lambda label: variants[label]["accuracy"]["value"])
    true, predicted, counts = (variants[best]["matrix"][key] for key in ("true", "predicted", "counts"))
    cells = [(n, t, p) for t, row in zip(true, counts, strict=True) for p, n in zip(predicted, row, strict=True)]
    worst = sorted((cell for cell in cells if cell[0] and cell[1] != cell[2]), key=lambda cell: -cell[0])[:_MISTAKES]
    shares = [[number / sum(row) if sum(row) else None for number in row] for row in counts]
    texts = [[f"{number:,}" if number else "" for number in row] for row in counts]
    plot = Grid("matrix", f"{best}: the right tool (rows) and the one chosen", true, shares, predicted, False, texts)
    table = Table(["Right tool", "Chosen", "Rows"], [[tool, chosen, f"{number:,}"] for number, tool, chosen in worst])
    yield Section(f"Commonest mistakes of {best}", tables=[table] * bool(worst), plots=[plot], in_terminal=bool(worst))


def _notes(variants: Json) -> Iterator[str]:
    for label, each in variants.items():
        cost = f" {describe_spending(each)}" if each["replies"]["total"] and each["model"]["choice"] != "exact" else ""
        cost += f" The judge cost {dollars(each['judge_cost_usd'])}." if each["judge_cost_usd"] else ""
        yield f"{label}. " * (len(variants) > 1) + describe_outcomes(each["outcomes"]) + cost
    if exact := [label for label, each in variants.items() if each["model"]["choice"] == "exact"]:
        yield f"Under exact choice a model is made to name a candidate, with no reasoning: {', '.join(exact)}."
