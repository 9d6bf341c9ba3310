"""Confusion runs in words and plots: one, or several side by side."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

from toolbench.confusion.result import ConfusionMatrix, ConfusionResult, DatasetFacts, VariantPair, VariantsResult
from toolbench.core.text import count
from toolbench.report.document import Document, Section, Table
from toolbench.report.numbers import dollars, starred, with_interval
from toolbench.report.plots import Bars, Facet, Grid, Plot, estimate
from toolbench.runner.summary import describe_outcomes, describe_spending

ResultsByLabel = Mapping[str, ConfusionResult]
BaselineKey = Literal["chance", "query_blind", "tfidf"]
BreakdownKey = Literal["by_difficulty", "by_position", "by_group"]
ReasoningKey = Literal["judge_score", "bertscore_f1", "consistency"]

_BASELINES: Mapping[BaselineKey, str] = {
    "chance": "Chance",
    "query_blind": "Never reads the query",
    "tfidf": "TF-IDF",
}
_BREAKDOWNS: Mapping[BreakdownKey, str] = {
    "by_difficulty": "Difficulty",
    "by_position": "Position of the right tool",
    "by_group": "Group",
}
_REASONING: Mapping[ReasoningKey, str] = {
    "judge_score": "Judge (1 to 5)",
    "bertscore_f1": "BERTScore F1",
    "consistency": "Consistency",
}
_MISTAKES_SHOWN = 5
_PAIRS_IN_TERMINAL = 3


class _Mistake(NamedTuple):
    right: str
    chosen: str
    rows: int


def describe_confusion(result: ConfusionResult | VariantsResult) -> Document:
    if result["kind"] == "variants":
        title = "Near-miss tools"
        runs = result["variants"]
        pairs = result["pairs"]
    else:
        title = f"Near-miss tools: {result['label']}"
        runs = {result["label"]: result}
        pairs = []

    scored = {label: run for label, run in runs.items() if run["rows"]}
    return Document(
        title=title,
        subtitle=_describe_dataset(_first(runs)["dataset"]),
        findings=[],
        warnings=result["warnings"],
        notes=[*result.get("notes", []), *_notes(runs)],
        sections=list(_sections(scored, pairs)),
    )


def _first(runs: ResultsByLabel) -> ConfusionResult:
    return next(iter(runs.values()))


def _describe_dataset(dataset: DatasetFacts) -> str:
    rows = count(dataset["rows"], "row")
    templates = count(dataset["templates"], "template")
    splits = ", ".join(dataset["splits"])
    return (
        f"{rows} from {templates} of {dataset['name']} ({splits}). "
        f"{dataset['in_group_share']:.1%} of distractors are in-group."
    )


def _sections(runs: ResultsByLabel, pairs: Sequence[VariantPair]) -> Iterator[Section]:
    if not runs:
        return

    yield _accuracy(runs)
    if pairs:
        yield _differences(pairs)
    yield _accuracy_in_detail(runs)
    if measures := _reasoning_measures(runs):
        yield _reasoning(runs, measures)
    yield _mistakes_of_best(runs)


def _accuracy(runs: ResultsByLabel) -> Section:
    rows = []
    bars = []
    for label, run in runs.items():
        lead = starred(run["baselines"]["tfidf"]["lead"])
        rows.append([label, with_interval(run["accuracy"]), with_interval(run["macro_f1"]), lead])
        bars.append(estimate(run["accuracy"]))

    baselines = _first(runs)["baselines"]
    for key, label in _BASELINES.items():
        rows.append([label, with_interval(baselines[key]), "", ""])
        bars.append(estimate(baselines[key]))

    text = (
        "A reply that cannot be read is wrong. The second baseline guesses in the group with the most candidates. "
        "Intervals are 95%, over templates, and a * marks one that leaves out zero."
    )
    table = Table(["", "Accuracy", "Macro F1", "Lead over TF-IDF"], rows)
    facet = Facet("", [*runs, *_BASELINES.values()], {"": bars})
    plot = Bars("accuracy", "Accuracy", [facet], "Accuracy")
    return Section("Accuracy", [text], [table], plots=[plot], in_terminal=True)


def _differences(pairs: Sequence[VariantPair]) -> Section:
    rows = [[f"{pair['after']} − {pair['before']}", starred(pair["accuracy"])] for pair in pairs]
    return Section(
        "Differences",
        ["On the same rows. Each pair is tested by itself."],
        [Table(["Pair", "Accuracy"], rows)],
        in_terminal=len(pairs) <= _PAIRS_IN_TERMINAL,
    )


def _accuracy_in_detail(runs: ResultsByLabel) -> Section:
    return Section(
        "Accuracy in detail",
        tables=[_breakdown(runs, key) for key in _BREAKDOWNS],
        plots=[_group_grid(runs)],
        in_terminal=len(runs) == 1,
    )


def _breakdown(runs: ResultsByLabel, key: BreakdownKey) -> Table:
    parts = dict.fromkeys(part for run in runs.values() for part in run[key])
    rows = []
    for part in parts:
        cells = [with_interval(run[key].get(part), digits=2) for run in runs.values()]
        rows.append([part, *cells])

    columns = list(runs) if len(runs) > 1 else ["Accuracy"]
    return Table([_BREAKDOWNS[key], *columns], rows)


def _group_grid(runs: ResultsByLabel) -> Plot:
    groups = sorted({group for run in runs.values() for group in run["by_group"]})
    values = []
    for run in runs.values():
        accuracies = {group: part["value"] for group, part in run["by_group"].items()}
        values.append([accuracies.get(group) for group in groups])
    return Grid("groups", "Accuracy by the right tool's group", list(runs), values, groups, signed=False)


def _reasoning_measures(runs: ResultsByLabel) -> list[ReasoningKey]:
    """Those that any run has."""
    return [key for key in _REASONING if any(run[key] for run in runs.values())]


def _reasoning(runs: ResultsByLabel, measures: Sequence[ReasoningKey]) -> Section:
    rows = []
    for label, run in runs.items():
        cells = [with_interval(run[key]) for key in measures]
        rows.append([label, *cells])
    columns = [_REASONING[key] for key in measures]

    plots = []
    if "judge_score" in measures and len(runs) > 1:
        bars = [estimate(run["judge_score"]) for run in runs.values()]
        facet = Facet(_REASONING["judge_score"], list(runs), {"": bars})
        plots.append(Bars("judge", "The judge's score", [facet], "Score"))

    text = (
        "Consistency is the share of replies whose reasoning is about the tool that they chose, right or wrong. "
        "A reply without reasoning gets the lowest score."
    )
    return Section("Reasoning", [text], [Table(["", *columns], rows)], plots=plots, in_terminal=True)


def _mistakes_of_best(runs: ResultsByLabel) -> Section:
    """Only the most accurate run is shown. report.json has every run's matrix."""
    accuracies = {label: run["accuracy"]["value"] for label, run in runs.items() if run["accuracy"]}
    best = max(accuracies, key=lambda label: accuracies[label])
    matrix = runs[best]["matrix"]

    rows = [[mistake.right, mistake.chosen, f"{mistake.rows:,}"] for mistake in _commonest_mistakes(matrix)]
    return Section(
        f"Commonest mistakes of {best}",
        tables=[Table(["Right tool", "Chosen", "Rows"], rows)] if rows else [],
        plots=[_matrix_grid(best, matrix)],
        in_terminal=bool(rows),
    )


def _commonest_mistakes(matrix: ConfusionMatrix) -> list[_Mistake]:
    mistakes = []
    for right, counts in zip(matrix["true"], matrix["counts"], strict=True):
        for chosen, rows in zip(matrix["predicted"], counts, strict=True):
            if rows and chosen != right:
                mistakes.append(_Mistake(right, chosen, rows))

    mistakes.sort(key=lambda mistake: mistake.rows, reverse=True)
    return mistakes[:_MISTAKES_SHOWN]


def _matrix_grid(label: str, matrix: ConfusionMatrix) -> Plot:
    shares = []
    texts = []
    for counts in matrix["counts"]:
        total = sum(counts)
        shares.append([number / total if total else None for number in counts])
        texts.append([f"{number:,}" if number else "" for number in counts])

    title = f"{label}: the right tool (rows) and the one chosen"
    return Grid("matrix", title, matrix["true"], shares, matrix["predicted"], signed=False, texts=texts)


def _notes(runs: ResultsByLabel) -> Iterator[str]:
    exact = [label for label, run in runs.items() if run["model"].get("choice") == "exact"]

    for label, run in runs.items():
        sentences = [f"{label}."] if len(runs) > 1 else []
        sentences.append(describe_outcomes(run["outcomes"]))
        if run["replies"]["total"] and label not in exact:
            sentences.append(describe_spending(run))
        if run["judge_cost_usd"]:
            sentences.append(f"The judge cost {dollars(run['judge_cost_usd'])}.")
        yield " ".join(sentences)

    if exact:
        yield f"Under exact choice a model is made to name a candidate, with no reasoning: {', '.join(exact)}."
