"""The scores of one configuration."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from toolbench.core.means import rate
from toolbench.core.notes import warnings_in, without_warnings
from toolbench.core.stats import EstimateJson
from toolbench.core.text import count
from toolbench.cost.matching import CallGrade
from toolbench.cost.per_correct import cost_per_correct, open_ended
from toolbench.cost.result import (
    ChainPasses,
    ConfigurationScores,
    OpenEstimate,
    RuleScores,
    ScoreRule,
    TaskPasses,
    TokenTotals,
)
from toolbench.cost.stored import GradedReply, GradedRun
from toolbench.runner.summary import held_beyond, same_model, why_incomplete

_Walks = dict[str, list[list[bool]]]
"""By scenario, and then for each repeat: whether each step passed."""


def score_configuration(graded: GradedRun) -> ConfigurationScores:
    plan = graded.run.plan
    replies = graded.replies
    over_called = [each.grade.lenient and each.grade.surplus > 0 for each in replies]
    distractors = [_distractors_called(each, graded.run.task_set.distractors) for each in replies]
    distractor_picks = Counter(name for names in distractors for name in names)

    return {
        "model": graded.run.model,
        "started": graded.run.started,
        "tasks": len(graded.tasks),
        "repeats": plan["repeats"],
        "trials": len(replies),
        **score_by_rule(graded, "lenient"),
        "strict": score_by_rule(graded, "strict"),
        "cost_usd": sum(graded.costs) if graded.costs else None,
        "prices": plan["prices"],
        "usage": _token_totals(replies),
        "mean_seconds": _mean_seconds(replies),
        "over_call_rate": _rate(over_called, replies),
        "distractor_rate": _rate([bool(names) for names in distractors], replies),
        "distractor_picks": dict(distractor_picks),
        "outcomes": graded.summary.to_json()["outcomes"],
        "by_task": _passes_by_task(graded),
        "missing": graded.missing,
        "complete": not graded.missing,
        "stopped": plan["stopped"],
        "notes": without_warnings(plan["notes"]) + held_beyond(graded.unasked, "trial"),
        "warnings": warnings_in(plan["notes"]) + _warnings(graded),
    }


def score_by_rule(graded: GradedRun, rule: ScoreRule) -> RuleScores:
    passed = [each.grade.passes(rule) for each in graded.replies]
    walks = _whole_walks(graded, rule)
    return {
        "correct": sum(passed),
        "accuracy": _rate(passed, graded.replies),
        "cpc_usd": _cost_per_correct(graded, passed),
        "by_kind": _accuracy_by_kind(graded, rule),
        "chain_pass_rate": _chain_pass_rate(walks),
        "chains": {scenario: _chain_passes(repeats) for scenario, repeats in walks.items()},
    }


def _cost_per_correct(graded: GradedRun, passed: Sequence[bool]) -> OpenEstimate | None:
    if not graded.costs:
        return None
    estimate = cost_per_correct(graded.costs, passed, _scenarios(graded.replies))
    return open_ended(estimate) if estimate else None


def _accuracy_by_kind(graded: GradedRun, rule: ScoreRule) -> dict[str, EstimateJson | None]:
    accuracies = {}
    for kind in dict.fromkeys(task.kind for task in graded.tasks if task.kind):
        replies = [each for each in graded.replies if each.task.kind == kind]
        passed = [each.grade.passes(rule) for each in replies]
        accuracies[kind] = _rate(passed, replies)
    return accuracies


def _whole_walks(graded: GradedRun, rule: ScoreRule) -> _Walks:
    """Only the repeats that have a reply to every step of a scenario with several."""
    passes: dict[tuple[str, int], list[bool]] = defaultdict(list)
    for each in graded.replies:
        passes[each.task.scenario_id, each.repeat].append(each.grade.passes(rule))

    walks: _Walks = defaultdict(list)
    for (scenario, _), walk in passes.items():
        steps = graded.run.task_set.steps[scenario]
        if steps > 1 and len(walk) == steps:
            walks[scenario].append(walk)
    return walks


def _chain_pass_rate(walks: _Walks) -> EstimateJson | None:
    if not walks:
        return None
    passed = []
    scenarios = []
    for scenario, repeats in walks.items():
        for walk in repeats:
            passed.append(all(walk))
            scenarios.append(scenario)
    return rate(passed, scenarios).to_json()


def _chain_passes(repeats: Sequence[Sequence[bool]]) -> ChainPasses:
    passed_whole = [all(walk) for walk in repeats]
    return {"steps": float(np.mean(repeats)), "whole": float(np.mean(passed_whole))}


def _passes_by_task(graded: GradedRun) -> dict[str, TaskPasses]:
    grades: dict[str, list[CallGrade]] = {task.task_id: [] for task in graded.tasks}
    for each in graded.replies:
        grades[each.task.task_id].append(each.grade)
    return {task_id: _task_passes(of_task) for task_id, of_task in grades.items()}


def _task_passes(grades: Sequence[CallGrade]) -> TaskPasses:
    reasons = [reason for grade in grades for reason in grade.reasons]
    return {
        "trials": len(grades),
        "lenient": sum(grade.lenient for grade in grades),
        "strict": sum(grade.strict for grade in grades),
        "failures": list(dict.fromkeys(reasons)),
    }


def _distractors_called(graded: GradedReply, distractors: Sequence[str]) -> list[str]:
    called = {call.name for call in graded.reply.calls}
    return sorted(called.intersection(distractors))


def _token_totals(replies: Sequence[GradedReply]) -> TokenTotals | None:
    usages = [each.reply.usage for each in replies if each.reply.usage]
    if not usages or len(usages) < len(replies):
        return None
    return {
        "input_tokens": sum(usage.input_tokens for usage in usages),
        "output_tokens": sum(usage.output_tokens for usage in usages),
        "cache_read_tokens": sum(usage.cache_read_tokens for usage in usages),
        "cache_write_tokens": sum(usage.cache_write_tokens for usage in usages),
        "reasoning_tokens": sum(usage.reasoning_tokens for usage in usages),
    }


def _mean_seconds(replies: Sequence[GradedReply]) -> float | None:
    waits = [each.reply.seconds for each in replies if each.reply.seconds is not None]
    return float(np.mean(waits)) if waits else None


def _warnings(graded: GradedRun) -> list[str]:
    plan = graded.run.plan
    warnings = why_incomplete(plan["stopped"]) + graded.summary.troubles()
    if graded.missing:
        warnings.append(f"The scores leave out {count(graded.missing, 'trial')} with no reply, so it has no rank.")

    for name, rates in plan["prices"].items():
        if not (name and rates and "listed_as" in rates):
            continue
        if not same_model(rates["listed_as"], name):
            warnings.append(f"{name} was priced as {rates['listed_as']}. If that is wrong, give its price.")
    return warnings


def _scenarios(replies: Sequence[GradedReply]) -> list[str]:
    return [each.task.scenario_id for each in replies]


def _rate(values: Sequence[bool], replies: Sequence[GradedReply]) -> EstimateJson | None:
    """`values` has one for each reply."""
    if not values:
        return None
    return rate(values, _scenarios(replies)).to_json()
