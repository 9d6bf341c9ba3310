"""The cost dashboard: the winner, the leaderboard, and the sections that follow it."""

import math
from collections.abc import Iterator

from toolbench.core.errors import flag
from toolbench.core.stats import Estimate
from toolbench.core.text import count
from toolbench.cost import details_view
from toolbench.cost.cells import PRICE_DIGITS, count_cell, price_cell, rate_cell, seconds_cell, text_cell
from toolbench.cost.details_view import Standings
from toolbench.cost.result import CostResult, ScoreRule, accuracy_by, scores_by
from toolbench.report.document import Cell, Document, Finding, Section, Table, sortable
from toolbench.report.numbers import dollars
from toolbench.report.plots import Plot, TradeOff, estimate

_PLOTTED_TASKS = 1000


def describe_costs(result: CostResult) -> Document:
    rule = result["score"]
    standings = _standings(result)
    tasks = count(result["tasks"], "task")
    scenarios = count(result["scenarios"], "scenario")
    return Document(
        title="Cost per correct call",
        subtitle=f"{tasks} in {scenarios}, from {result['task_set']}",
        findings=list(_winner(result, standings)),
        warnings=result["warnings"],
        notes=_notes(standings),
        sections=[
            _leaderboard(standings, rule),
            *details_view.differences(result["pairs"]),
            *details_view.kinds(standings, rule),
            *details_view.chains(standings, rule),
            *details_view.distractors(standings),
            *details_view.history(result["history"]),
            details_view.prices(standings),
            details_view.tasks(result["requests"], standings, rule),
        ],
    )


def _standings(result: CostResult) -> Standings:
    """By rank, and then the most accurate first."""
    configs = result["configs"]

    def place(label: str) -> tuple[float, float]:
        rank = configs[label]["rank"] or math.inf
        return rank, -accuracy_by(result["score"], configs[label])

    return {label: configs[label] for label in sorted(configs, key=place)}


def _winner(result: CostResult, standings: Standings) -> Iterator[Finding]:
    ranked = [label for label, config in standings.items() if config["rank"]]
    if not ranked or len(standings) < 2:
        return
    best, *others = ranked

    price = scores_by(result["score"], standings[best])["cpc_usd"]
    amount = dollars(price["value"] if price else None, PRICE_DIGITS)
    accuracy = accuracy_by(result["score"], standings[best])
    headline = f"{best}, at {amount} and {accuracy:.0%} accuracy."

    close = [other for other in others if not _prices_really_differ(result, best, other)]
    verdict = "undecided"
    if not others:
        detail = "No other has a rank."
    elif close:
        detail = f"Its lead over {', '.join(close)} could be chance."
    else:
        verdict = "clear"
        detail = "Its lead over each other one is real."

    if result["min_accuracy"]:
        detail += f" Configurations under {result['min_accuracy']:.0%} accuracy are left out."
    yield Finding("Cheapest per correct", verdict, headline, detail)


def _prices_really_differ(result: CostResult, one: str, other: str) -> bool:
    for pair in result["pairs"]:
        if {pair["before"], pair["after"]} == {one, other} and pair["cpc_ratio"]:
            return pair["cpc_ratio"]["real"]
    return False


def _notes(standings: Standings) -> list[str]:
    of_all_runs = [note for config in standings.values() for note in config["notes"]]
    notes = list(dict.fromkeys(of_all_runs))
    if any(config["unranked"] == "no price" for config in standings.values()):
        advice = f"Give {flag('price')} IN,OUT, or {flag('hourly_rate')} for a local one."
        notes.append(f"A model with no price has no rank. {advice}")
    return notes


def _leaderboard(standings: Standings, rule: ScoreRule) -> Section:
    text = (
        f"Ranked by total cost ÷ tasks solved, on the {rule} score. Lenient: every needed call is made. "
        "Strict: and no other. Intervals are 95%, over scenarios."
    )
    return Section(
        "Leaderboard",
        paragraphs=[text],
        tables=[_ranks_table(standings, rule), _habits_table(standings, rule)],
        plots=list(_trade_off(standings, rule)),
        in_terminal=True,
    )


def _ranks_table(standings: Standings, rule: ScoreRule) -> Table:
    columns = ["Configuration", "Rank", "Cost per correct", "Strict", "Lenient"]
    shows_bias = any(config["bias"] for config in standings.values())
    if shows_bias:
        columns.append("Bias (δ_model)")

    rows = []
    for label, config in standings.items():
        row = [
            text_cell(label),
            Cell(str(config["rank"] or config["unranked"]), config["rank"]),
            price_cell(scores_by(rule, config)["cpc_usd"]),
            rate_cell(config["strict"]["accuracy"]),
            rate_cell(config["accuracy"]),
        ]
        if shows_bias:
            row.append(rate_cell(config["bias"]))
        rows.append(row)
    return sortable(columns, rows)


def _habits_table(standings: Standings, rule: ScoreRule) -> Table:
    columns = ["Configuration", "Cost", "Trials", "Over-calls", "Distractors", "Whole chains", "Seconds"]
    rows = [
        [
            text_cell(label),
            Cell(dollars(config["cost_usd"]), config["cost_usd"]),
            count_cell(config["trials"]),
            rate_cell(config["over_call_rate"]),
            rate_cell(config["distractor_rate"]),
            rate_cell(scores_by(rule, config)["chain_pass_rate"]),
            seconds_cell(config["mean_seconds"]),
        ]
        for label, config in standings.items()
    ]
    return sortable(columns, rows)


def _trade_off(standings: Standings, rule: ScoreRule) -> Iterator[Plot]:
    points = {}
    for label, config in standings.items():
        accuracy = estimate(scores_by(rule, config)["accuracy"])
        if accuracy and config["cost_usd"] is not None:
            amount = _PLOTTED_TASKS * config["cost_usd"] / config["trials"]
            points[label] = (Estimate(amount, amount, amount), accuracy)
    if len(points) < 2:
        return

    none_is_free = all(cost.value for cost, _ in points.values())
    yield TradeOff(
        name="frontier",
        title="Cost against quality, with the frontier",
        points=points,
        axis=f"US dollars for {_PLOTTED_TASKS:,} tasks",
        value_axis="Accuracy",
        logarithmic=none_is_free,
    )
