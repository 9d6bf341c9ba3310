"""The sections of the cost dashboard below its leaderboard. One with nothing to show is not yielded."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Literal

from toolbench.cost.cells import (
    NO_VALUE,
    count_cell,
    gap_text,
    passes_cell,
    price_cell,
    rate_cell,
    ratio_text,
    text_cell,
)
from toolbench.cost.result import (
    ChainPasses,
    ConfigurationPair,
    EarlierRun,
    RankedConfiguration,
    ScoreRule,
    scores_by,
)
from toolbench.models.prices import PriceRates, TokenKind
from toolbench.report.document import Branch, Fold, Section, Table, sortable
from toolbench.report.plots import Grid

Standings = Mapping[str, RankedConfiguration]
"""By label, in the order in which they are shown."""

_MOST_PAIRS_IN_TERMINAL = 6
_RATE_COLUMNS: dict[TokenKind | Literal["hourly"], str] = {
    "input": "In",
    "output": "Out",
    "cache_read": "Cache read",
    "cache_write": "Cache write",
    "hourly": "An hour",
}


def differences(pairs: Sequence[ConfigurationPair]) -> Iterator[Section]:
    if not pairs:
        return
    rows = [
        [
            f"{pair['after']} against {pair['before']}",
            gap_text(pair["accuracy"]),
            ratio_text(pair["cpc_ratio"]),
        ]
        for pair in pairs
    ]
    text = "On the same tasks. The intervals are widened so that all of a column hold together 95% of the time."
    table = Table(["Pair", "Accuracy", "Cost per correct"], rows)
    yield Section("Which differences are real", [text], [table], in_terminal=len(pairs) <= _MOST_PAIRS_IN_TERMINAL)


def kinds(standings: Standings, rule: ScoreRule) -> Iterator[Section]:
    leader = next(iter(standings.values()))
    names = list(leader["by_kind"])
    if not names:
        return

    rows = []
    for label, config in standings.items():
        accuracies = scores_by(rule, config)["by_kind"]
        cells = [rate_cell(accuracies.get(name)) for name in names]
        rows.append([text_cell(label), *cells])
    yield Section("Accuracy by kind of task", tables=[sortable(["Configuration", *names], rows)])


def chains(standings: Standings, rule: ScoreRule) -> Iterator[Section]:
    of_each_config = [scores_by(rule, config)["chains"] for config in standings.values()]
    scenarios = list(dict.fromkeys(scenario for passes in of_each_config for scenario in passes))
    if not scenarios:
        return

    values = []
    texts = []
    for passes in of_each_config:
        row = [passes.get(scenario) for scenario in scenarios]
        values.append([chain["steps"] if chain else None for chain in row])
        texts.append([_chain_text(chain) for chain in row])

    grid = Grid(
        name="chains",
        title="Steps passed in each chain, and in brackets how often all of them were",
        labels=list(standings),
        values=values,
        columns=scenarios,
        signed=False,
        texts=texts,
    )
    yield Section("Chains", plots=[grid])


def _chain_text(chain: ChainPasses | None) -> str:
    if not chain:
        return NO_VALUE
    return f"{chain['steps']:.0%} ({chain['whole']:.0%})"


def distractors(standings: Standings) -> Iterator[Section]:
    tools = sorted({tool for config in standings.values() for tool in config["distractor_picks"]})
    if not tools:
        return

    rows = []
    for label, config in standings.items():
        picks = config["distractor_picks"]
        cells = [count_cell(picks.get(tool, 0)) for tool in tools]
        rows.append([text_cell(label), *cells])

    text = "Replies that called a tool which no task expects, whether or not they passed."
    yield Section("Distractor picks", [text], [sortable(["Configuration", *tools], rows)])


def history(runs: Sequence[EarlierRun]) -> Iterator[Section]:
    if not runs:
        return
    rows = [
        [
            text_cell(run["label"]),
            text_cell(run["started"]),
            count_cell(run["tasks"]),
            rate_cell(run["accuracy"]),
            price_cell(run["cpc_usd"]),
        ]
        for run in runs
    ]
    table = sortable(["Configuration", "Started", "Tasks", "Accuracy", "Cost per correct"], rows)
    yield Section("Earlier runs", ["Each on those of these tasks that it had."], [table], in_terminal=True)


def prices(standings: Standings) -> Section:
    rows = []
    for label, config in standings.items():
        for answered_by, rates in config["prices"].items():
            texts = _rate_texts(rates or {"source": "none"})
            rows.append([label, answered_by, *texts])

    text = "US dollars for a million tokens, or for an hour in which the model was busy. Reasoning is paid as output."
    columns = ["Configuration", "Answered by", "Source", *_RATE_COLUMNS.values()]
    return Section("Prices used", [text], [Table(columns, rows)])


def _rate_texts(rates: PriceRates) -> list[str]:
    texts = [rates["source"]]
    for kind in _RATE_COLUMNS:
        amount = rates.get(kind)
        texts.append(NO_VALUE if amount is None else f"{amount:g}")
    return texts


def tasks(requests: Mapping[str, str], standings: Standings, rule: ScoreRule) -> Section:
    rows = []
    folds = []
    for task_id, request in requests.items():
        row = [text_cell(task_id)]
        failures = []
        for label, config in standings.items():
            passes = config["by_task"][task_id]
            row.append(passes_cell(passes[rule], passes["trials"]))
            failures += [Branch(0, f"{label}: {reason}", "loss") for reason in passes["failures"]]

        rows.append(row)
        if failures:
            folds.append(Fold(task_id, [Branch(0, request, "quiet"), *failures]))

    text = "Trials passed. Below the table, a task opens to say which argument differed."
    return Section("Results by task", [text], [sortable(["Task", *standings], rows)], folds=folds)
