"""Several configurations on the tasks that they share: ranks, real differences, and earlier runs."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from itertools import combinations
from pathlib import Path

import numpy as np

from toolbench.core.errors import InputError
from toolbench.core.means import rate_difference
from toolbench.core.names import distinct
from toolbench.core.stats import TAIL, Floats
from toolbench.core.text import count, shorten
from toolbench.core.types import Json, Message
from toolbench.cost.per_correct import cost_ratio, finite
from toolbench.cost.score import CostRun, CostScores, Score
from toolbench.report.plots import frontier


@dataclass(frozen=True)
class Rules:
    score: Score = "strict"
    min_accuracy: float = 0.0
    biases: Mapping[str, Json] = field(default_factory=dict)  # δ_model, by `subject`


def subject(model: Json) -> str:
    """A model's identity in words, apart from how it is sampled: an audit's bias holds for this alone."""
    sent = {
        key: value
        for key, value in model["sent"].items()
        if key not in ("temperature", "top_p") and "tokens" not in key
    }
    traits = {key: model[key] for key in ("adapter", "four_bit") if model.get(key)} | sent
    return f"{model['name']} {json.dumps(traits, sort_keys=True)}" if traits else str(model["name"])


def by_rule(config: Json, how: Score) -> Json:
    """A configuration's figures under one of the two scores."""
    return dict(config["strict"] if how == "strict" else config)


def leaderboard(folders: Sequence[Path], rules: Rules, earlier: Sequence[Path] = ()) -> Json:
    """Of several runs of one configuration, the latest is ranked, and the others join `earlier`."""
    opened = {path: CostRun(path) for path in dict.fromkeys([*folders, *earlier])}
    by_date = sorted((opened[path] for path in folders), key=lambda record: record.started)
    latest = {(record.label, str(record.model), record.place): record for record in by_date}
    records = [record for record in opened.values() if record in latest.values()]
    if not (shared := set.intersection(*(record.marks for record in records))):
        raise InputError("these runs share no task with the same conversation, tools and expected calls")
    labels = distinct(record.label for record in records)
    scores = {label: record.on(shared) for label, record in zip(labels, records, strict=True)}
    configs = {label: each.to_json() for label, each in scores.items()}
    for config in configs.values():
        config |= {
            "unranked": _unranked(config, rules),
            "bias": rules.biases.get(subject(config["model"])),
            "rank": None,
        }
    prices = {label: by_rule(c, rules.score)["cpc_usd"]["value"] for label, c in configs.items() if not c["unranked"]}
    for label, price in prices.items():
        configs[label]["rank"] = 1 + sum(other < price for other in prices.values())
    points = {
        label: (config["cost_usd"] / config["trials"], by_rule(config, rules.score)["accuracy"]["value"])
        for label, config in configs.items()
        if config["cost_usd"] is not None
    }
    past = [record for record in opened.values() if record not in records]
    first = next(iter(scores.values()))
    return {
        "format": 1,
        "kind": "cost",
        **(configs[labels[0]] if len(configs) == 1 else {"tasks": len(first.tasks)}),
        "task_set": records[0].tasks.name,
        "scenarios": len({task.scenario_id for task in first.tasks}),
        "requests": {task.task_id: _request(task.conversation()) for task in first.tasks},
        "score": rules.score,
        "min_accuracy": rules.min_accuracy,
        "configs": configs,
        "frontier": frontier(points),
        "pairs": list(_pairs(scores, rules.score)),
        "history": [_past(record, shared, rules.score) for record in sorted(past, key=lambda r: r.started)],
        "complete": all(config["complete"] for config in configs.values()),
        "warnings": list(_warnings(records, configs, len(shared), rules)),
    }


def _request(messages: Sequence[Message]) -> str:
    return shorten(next((message.content for message in reversed(messages) if message.role == "user"), ""), 300)


def _unranked(config: Json, rules: Rules) -> str | None:
    figures = by_rule(config, rules.score)
    if not config["complete"]:
        return "incomplete"
    if figures["accuracy"]["value"] < rules.min_accuracy:
        return "below the minimum accuracy"
    return "no price" if config["cost_usd"] is None else None if figures["correct"] else "nothing correct"


def _pairs(scores: Mapping[str, CostScores], how: Score) -> Iterator[Json]:
    """The intervals are widened so that all of one measure hold together (Bonferroni)."""
    means = {label: _task_means(each, how) for label, each in scores.items()}
    pairs = list(combinations(scores, 2))
    for before, after in pairs:
        if tasks := [task for task in means[before] if task in means[after]]:
            was, now = (np.array([means[label][task] for task in tasks]) for label in (before, after))
            scenarios, tail = [scenario for scenario, _ in tasks], TAIL / len(pairs)
            change = rate_difference(was[:, 1], now[:, 1], scenarios, tail)
            ratio = cost_ratio(was, now, scenarios, tail) if scores[before].costs and scores[after].costs else None
            yield {
                "before": before,
                "after": after,
                "accuracy": {**asdict(change), "real": not change.low <= 0 <= change.high},
                "cpc_ratio": ratio and {**finite(ratio), "real": not ratio.low <= 1 <= ratio.high},
            }


def _task_means(scores: CostScores, how: Score) -> dict[tuple[str, str], Floats]:
    """The mean cost and score of each task, by its scenario and id."""
    found = defaultdict(list)
    for attempt in scores.attempts:
        found[attempt.task.scenario_id, attempt.task.task_id].append((attempt.cost or 0, attempt.passed(how)))
    return {task: np.mean(each, axis=0) for task, each in found.items()}


def _past(record: CostRun, shared: set[str], how: Score) -> Json:
    config = record.on(shared).to_json()
    figures = by_rule(config, how)
    return {
        "label": record.label,
        **{k: config[k] for k in ("started", "tasks")},
        **{k: figures[k] for k in ("accuracy", "cpc_usd")},
    }


def _warnings(records: Sequence[CostRun], configs: Json, shared: int, rules: Rules) -> Iterator[str]:
    if any(len(record.marks) > shared for record in records):
        yield f"These runs had different tasks. All are scored on the {count(shared, 'task')} that they share."
    for label, config in configs.items():
        yield from (f"{label}: {line}" for line in config["warnings"])
    yield from dict.fromkeys(doubt for record in records for doubt in record.doubts)
    for name in rules.biases.keys() - {subject(config["model"]) for config in configs.values()}:
        yield f"The audit of {name} is not shown, because no configuration has that model and effort."
