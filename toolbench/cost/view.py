"""The cost dashboard."""

from collections.abc import Iterator

from toolbench.core.stats import Estimate
from toolbench.core.text import count
from toolbench.core.types import Json
from toolbench.cost.board import by_rule
from toolbench.cost.score import Score
from toolbench.report.document import Branch, Cell, Document, Finding, Fold, Section, Table, sortable
from toolbench.report.numbers import dollars, signed_with_interval, with_interval
from toolbench.report.plots import Grid, Plot, TradeOff, estimate

_RATES = {"input": "In", "output": "Out", "cache_read": "Cache read", "cache_write": "Cache write", "hourly": "An hour"}


def describe_costs(report: Json) -> Document:
    configs = dict(sorted(report["configs"].items(), key=lambda pair: _standing(pair[1], report["score"])))
    figures = {label: by_rule(config, report["score"]) for label, config in configs.items()}
    text = (
        f"Ranked by total cost ÷ tasks solved, on the {report['score']} score. Lenient: every needed call is made. "
        "Strict: and no other. Intervals are 95%, over scenarios."
    )
    sections = [
        Section(
            "Leaderboard", [text], _tables(configs, figures), plots=list(_trade_off(configs, figures)), in_terminal=True
        ),
        *_differences(report["pairs"]),
        *_kinds_and_chains(figures),
        *_distractors(configs),
        *_history(report["history"]),
        _prices(configs),
        _tasks(report, configs),
    ]
    notes = list(dict.fromkeys(note for config in configs.values() for note in config["notes"]))
    if any(config["unranked"] == "no price" for config in configs.values()):
        notes.append("A model with no price has no rank. Give --price IN,OUT, or --hourly-rate for a local one.")
    subtitle = (
        f"{count(report['tasks'], 'task')} in {count(report['scenarios'], 'scenario')}, from {report['task_set']}"
    )
    return Document(
        "Cost per correct call", subtitle, list(_winner(report, configs, figures)), report["warnings"], notes, sections
    )


def _standing(config: Json, how: Score) -> tuple[float, float]:
    return config["rank"] or float("inf"), -(by_rule(config, how)["accuracy"] or {"value": 0})["value"]


def _winner(report: Json, configs: Json, figures: Json) -> Iterator[Finding]:
    ranked = [label for label, config in configs.items() if config["rank"]]
    if not ranked or len(configs) < 2:
        return
    best, others = ranked[0], ranked[1:]
    real = [{p["before"], p["after"]} for p in report["pairs"] if p["cpc_ratio"] and p["cpc_ratio"]["real"]]
    close = [label for label in others if {best, label} not in real]
    price, accuracy = figures[best]["cpc_usd"]["value"], figures[best]["accuracy"]["value"]
    detail = f"Its lead over {', '.join(close)} could be chance." if close else "Its lead over each other one is real."
    floor = f" Configurations under {report['min_accuracy']:.0%} accuracy are left out." * bool(report["min_accuracy"])
    headline = f"{best}, at {dollars(price, 6)} and {accuracy:.0%} accuracy."
    verdict = "clear" if others and not close else "undecided"
    yield Finding("Cheapest per correct", verdict, headline, (detail if others else "No other has a rank.") + floor)


def _rate(found: Json | None) -> Cell:
    return with_interval(found, 2) if found else "–", found and found["value"]


def _money(found: Json | None) -> Cell:
    if not found:
        return "–", None
    high = "∞" if found["high"] is None else f"{found['high']:,.6f}"
    return f"{dollars(found['value'], 6)} ({found['low']:,.6f}–{high})", found["value"]


def _tables(configs: Json, figures: Json) -> list[Table]:
    biased = any(config["bias"] for config in configs.values())
    board: list[list[Cell]] = [
        [
            (label, label),
            (str(config["rank"] or config["unranked"]), config["rank"]),
            _money(figures[label]["cpc_usd"]),
            _rate(config["strict"]["accuracy"]),
            _rate(config["accuracy"]),
            *[_rate(config["bias"])] * biased,
        ]
        for label, config in configs.items()
    ]
    habits: list[list[Cell]] = [
        [
            (label, label),
            (dollars(config["cost_usd"]), config["cost_usd"]),
            (f"{config['trials']:,}", config["trials"]),
            *map(_rate, (config["over_call_rate"], config["distractor_rate"], figures[label]["chain_pass_rate"])),
            ("–" if config["mean_seconds"] is None else f"{config['mean_seconds']:.2f}", config["mean_seconds"]),
        ]
        for label, config in configs.items()
    ]
    return [
        sortable(
            ["Configuration", "Rank", "Cost per correct", "Strict", "Lenient", *["Bias (δ_model)"] * biased], board
        ),
        sortable(["Configuration", "Cost", "Trials", "Over-calls", "Distractors", "Whole chains", "Seconds"], habits),
    ]


def _trade_off(configs: Json, figures: Json) -> Iterator[Plot]:
    points = {
        label: (Estimate(*[1000 * config["cost_usd"] / config["trials"]] * 3), quality)
        for label, config in configs.items()
        if config["cost_usd"] is not None and (quality := estimate(figures[label]["accuracy"]))
    }
    if len(points) > 1:
        title, all_paid = "Cost against quality, with the frontier", all(cost.value for cost, _ in points.values())
        yield TradeOff("frontier", title, points, "US dollars for 1,000 tasks", "Accuracy", all_paid)


def _differences(pairs: list[Json]) -> Iterator[Section]:
    def ratio(found: Json | None) -> str:
        ends = (
            [("∞" if found[key] is None else f"{found[key]:,.2f}") for key in ("value", "low", "high")] if found else []
        )
        return "× {} ({}–{})".format(*ends) + verdict(found) if found else "–"

    def verdict(found: Json) -> str:
        return " real" if found["real"] else " unclear"

    rows = [
        [
            f"{p['after']} against {p['before']}",
            signed_with_interval(p["accuracy"], 2) + verdict(p["accuracy"]),
            ratio(p["cpc_ratio"]),
        ]
        for p in pairs
    ]
    if rows:
        text = "On the same tasks. The intervals are widened so that all of a column hold together 95% of the time."
        table = Table(["Pair", "Accuracy", "Cost per correct"], rows)
        yield Section("Which differences are real", [text], [table], in_terminal=len(rows) <= 6)


def _kinds_and_chains(figures: Json) -> Iterator[Section]:
    if kinds := list(next(iter(figures.values()))["by_kind"]):
        rows = [
            [(label, label), *(_rate(each["by_kind"].get(kind)) for kind in kinds)] for label, each in figures.items()
        ]
        yield Section("Accuracy by kind of task", tables=[sortable(["Configuration", *kinds], rows)])
    if chains := list(dict.fromkeys(name for each in figures.values() for name in each["chains"])):
        found = [[each["chains"].get(name) for name in chains] for each in figures.values()]
        values = [[chain and chain["steps"] for chain in row] for row in found]
        texts = [[f"{chain['steps']:.0%} ({chain['whole']:.0%})" if chain else "–" for chain in row] for row in found]
        title = "Steps passed in each chain, and in brackets how often all of them were"
        yield Section("Chains", plots=[Grid("chains", title, list(figures), values, chains, False, texts)])


def _distractors(configs: Json) -> Iterator[Section]:
    if tools := sorted({name for config in configs.values() for name in config["distractor_picks"]}):
        rows: list[list[Cell]] = [
            [(label, label), *((f"{n:,}", n) for n in (config["distractor_picks"].get(name, 0) for name in tools))]
            for label, config in configs.items()
        ]
        text = "Replies that called a tool which no task expects, whether or not they passed."
        yield Section("Distractor picks", [text], [sortable(["Configuration", *tools], rows)])


def _history(runs: list[Json]) -> Iterator[Section]:
    rows: list[list[Cell]] = [
        [
            (r["label"], r["label"]),
            (r["started"], r["started"]),
            (f"{r['tasks']:,}", r["tasks"]),
            _rate(r["accuracy"]),
            _money(r["cpc_usd"]),
        ]
        for r in runs
    ]
    if rows:
        table = sortable(["Configuration", "Started", "Tasks", "Accuracy", "Cost per correct"], rows)
        yield Section("Earlier runs", ["Each on those of these tasks that it had."], [table], in_terminal=True)


def _prices(configs: Json) -> Section:
    rows = [
        [
            label,
            name,
            (rates or {}).get("source", "none"),
            *(f"{rates[k]:g}" if k in (rates or {}) else "–" for k in _RATES),
        ]
        for label, config in configs.items()
        for name, rates in config["prices"].items()
    ]
    text = "US dollars for a million tokens, or for an hour in which the model was busy. Reasoning is paid as output."
    return Section("Prices used", [text], [Table(["Configuration", "Answered by", "Source", *_RATES.values()], rows)])


def _tasks(report: Json, configs: Json) -> Section:
    rows: list[list[Cell]] = []
    folds, how = [], report["score"]
    for task, request in report["requests"].items():
        found = {label: config["by_task"][task] for label, config in configs.items()}
        shares = [(f"{e[how]}/{e['trials']}", e[how] / e["trials"] if e["trials"] else None) for e in found.values()]
        rows.append([(task, task), *shares])
        lines = [Branch(0, f"{label}: {why}", "loss") for label, each in found.items() for why in each["failures"]]
        folds += [Fold(task, [Branch(0, request, "quiet"), *lines])] * bool(lines)
    text = "Trials passed. Below the table, a task opens to say which argument differed."
    return Section("Results by task", [text], [sortable(["Task", *configs], rows)], folds=folds)
