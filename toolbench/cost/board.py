"""The leaderboard: several configurations ranked on the tasks that they share, beside their earlier runs."""

import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from operator import attrgetter
from pathlib import Path

from toolbench.core.errors import InputError
from toolbench.core.names import distinct
from toolbench.core.text import count, shorten
from toolbench.cost.pairs import compare_pairs
from toolbench.cost.result import (
    AuditedBias,
    ConfigurationScores,
    CostResult,
    EarlierRun,
    RankedConfiguration,
    ScoreRule,
    SingleCostResult,
    WhyUnranked,
    accuracy_by,
    scores_by,
)
from toolbench.cost.score import score_by_rule, score_configuration
from toolbench.cost.stored import CostRun, GradedRun
from toolbench.cost.tasks import CallTask
from toolbench.models.base import ModelIdentity
from toolbench.report.plots import frontier

_REQUEST_CHARACTERS = 300
_by_date = attrgetter("started")


@dataclass(frozen=True)
class RankingRules:
    score: ScoreRule = "strict"
    min_accuracy: float = 0.0
    biases: Mapping[str, AuditedBias | None] = field(default_factory=dict)  # by `audit_subject`


def audit_subject(model: ModelIdentity) -> str:
    """A model's identity in words, apart from how it is sampled: an audit's bias holds for this alone."""
    traits: dict[str, object] = {}
    if adapter := model.get("adapter"):
        traits["adapter"] = adapter
    if model.get("four_bit"):
        traits["four_bit"] = True
    for setting, value in model.get("sent", {}).items():
        is_sampling = setting in ("temperature", "top_p") or "tokens" in setting
        if not is_sampling:
            traits[setting] = value

    if not traits:
        return model["name"]
    return f"{model['name']} {json.dumps(traits, sort_keys=True)}"


def leaderboard(folders: Sequence[Path], rules: RankingRules, earlier: Sequence[Path] = ()) -> CostResult:
    """Of several runs of one configuration, the latest is ranked, and the others join `earlier`."""
    opened = {folder: CostRun(folder) for folder in dict.fromkeys([*folders, *earlier])}
    latest = _latest_of_each_configuration([opened[folder] for folder in folders])
    current = [run for run in opened.values() if run in latest]
    past = [run for run in opened.values() if run not in latest]

    shared = _shared_tasks(current)
    labels = distinct(run.label for run in current)
    graded = {label: run.graded_on(shared) for label, run in zip(labels, current, strict=True)}
    configs = _ranked({label: score_configuration(run) for label, run in graded.items()}, rules)
    tasks = graded[labels[0]].tasks

    result: CostResult = {
        "format": 1,
        "kind": "cost",
        "tasks": len(tasks),
        "task_set": current[0].task_set.name,
        "scenarios": len({task.scenario_id for task in tasks}),
        "requests": {task.task_id: _last_request(task) for task in tasks},
        "score": rules.score,
        "min_accuracy": rules.min_accuracy,
        "configs": configs,
        "frontier": _frontier(configs, rules.score),
        "pairs": compare_pairs(graded, rules.score),
        "history": [_earlier_run(run, shared, rules.score) for run in sorted(past, key=_by_date)],
        "complete": all(config["complete"] for config in configs.values()),
        "warnings": _warnings(current, configs, len(shared), rules) + _mixed_prices(graded),
    }
    if len(configs) > 1:
        return result
    single: SingleCostResult = {"format": 1, "kind": "cost", **configs[labels[0]], **result}
    return single


def _latest_of_each_configuration(runs: Sequence[CostRun]) -> list[CostRun]:
    latest = {}
    for run in sorted(runs, key=_by_date):
        latest[run.label, str(run.model), run.server] = run
    return list(latest.values())


def _shared_tasks(runs: Sequence[CostRun]) -> set[str]:
    """Their fingerprints."""
    of_each_run = [set(run.tasks_by_fingerprint) for run in runs]
    shared = set.intersection(*of_each_run)
    if not shared:
        raise InputError("these runs share no task with the same conversation, tools and expected calls")
    return shared


def _ranked(scores: Mapping[str, ConfigurationScores], rules: RankingRules) -> dict[str, RankedConfiguration]:
    configs: dict[str, RankedConfiguration] = {}
    prices = {}
    for label, config in scores.items():
        unranked = _why_unranked(config, rules)
        bias = rules.biases.get(audit_subject(config["model"]))
        configs[label] = {**config, "unranked": unranked, "bias": bias, "rank": None}

        per_correct = scores_by(rules.score, config)["cpc_usd"]
        if per_correct and not unranked:
            prices[label] = per_correct["value"]

    for label, price in prices.items():
        cheaper = sum(other < price for other in prices.values())
        configs[label]["rank"] = cheaper + 1
    return configs


def _why_unranked(config: ConfigurationScores, rules: RankingRules) -> WhyUnranked | None:
    if not config["complete"]:
        return "incomplete"
    if accuracy_by(rules.score, config) < rules.min_accuracy:
        return "below the minimum accuracy"
    if config["cost_usd"] is None:
        return "no price"
    if not scores_by(rules.score, config)["correct"]:
        return "nothing correct"
    return None


def _frontier(configs: Mapping[str, RankedConfiguration], rule: ScoreRule) -> list[str]:
    points = {}
    for label, config in configs.items():
        if config["cost_usd"] is not None:
            mean_cost = config["cost_usd"] / config["trials"]
            points[label] = (mean_cost, accuracy_by(rule, config))
    return frontier(points)


def _last_request(task: CallTask) -> str:
    for message in reversed(task.conversation()):
        if message.role == "user":
            return shorten(message.content, _REQUEST_CHARACTERS)
    return ""


def _earlier_run(run: CostRun, shared: Collection[str], rule: ScoreRule) -> EarlierRun:
    graded = run.graded_on(shared)
    scores = score_by_rule(graded, rule)
    return {
        "label": run.label,
        "started": run.started,
        "tasks": len(graded.tasks),
        "accuracy": scores["accuracy"],
        "cpc_usd": scores["cpc_usd"],
    }


def _mixed_prices(graded: Mapping[str, GradedRun]) -> list[str]:
    replies = {label: run.summary.replies for label, run in graded.items()}
    batched = {label: own for label, own in replies.items() if own["batched"]}
    if not batched or all(own["batched"] == own["total"] for own in replies.values()):
        return []
    counts = ", ".join(f"{own['batched']:,} of {own['total']:,} for {label}" for label, own in batched.items())
    return [f"The costs are not on equal terms: only some replies came in batches, at half price ({counts})."]


def _warnings(
    runs: Sequence[CostRun], configs: Mapping[str, RankedConfiguration], shared: int, rules: RankingRules
) -> list[str]:
    warnings = []
    if any(len(run.tasks_by_fingerprint) > shared for run in runs):
        tasks = count(shared, "task")
        warnings.append(f"These runs had different tasks. All are scored on the {tasks} that they share.")

    for label, config in configs.items():
        warnings += [f"{label}: {warning}" for warning in config["warnings"]]

    doubts = [doubt for run in runs for doubt in run.plan["doubts"]]
    warnings.extend(dict.fromkeys(doubts))

    subjects = {audit_subject(config["model"]) for config in configs.values()}
    for audited in rules.biases:
        if audited not in subjects:
            warnings.append(f"The audit of {audited} is not shown, because no configuration has that model and effort.")
    return warnings
