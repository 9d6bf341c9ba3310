"""From agent run folders to their result: that of one run, or of several on the tasks that they share."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations
from pathlib import Path

from toolbench.agents.contest import AgentRun, Contest
from toolbench.agents.entrant import Entrant
from toolbench.agents.result import AgentResult, MethodPair, MethodScores, TaskScore, TokenAverage
from toolbench.agents.tree_view import search_trees
from toolbench.agents.view import describe_agents
from toolbench.core.means import mean, rate, rate_difference
from toolbench.core.stats import EstimateJson
from toolbench.core.text import count
from toolbench.inference.search.harness import Limits
from toolbench.report.document import Document
from toolbench.runner.benchmark import Scorer
from toolbench.runner.budget import cost_under
from toolbench.runner.summary import Summary, TokenCounts, held_beyond, why_incomplete

FORMAT = 1


class AgentScorer(Scorer[AgentResult]):
    """A result holds no search trees, so the page shows those of the runs that were last scored."""

    _scored: Contest | None = None

    def score(self, runs: Sequence[Path]) -> AgentResult:
        self._scored = Contest(runs)
        return score_contest(self._scored)

    def view(self, result: AgentResult) -> Document:
        trees = search_trees(self._scored) if self._scored else []
        return describe_agents(result, trees)


def score_contest(contest: Contest) -> AgentResult:
    first = contest.runs[0]
    differing = _differing_settings(contest.runs)
    any_missing = any(entrant.missing for entrant in contest.entrants)
    return {
        "format": FORMAT,
        "kind": "agent",
        "model": None if "model" in differing else first.identity.get("model"),
        "limits": None if "limits" in differing else first.identity.get("limits"),
        "environment": None if "environment" in differing else first.identity.get("environment"),
        "judge": None if "judge" in differing else first.plan["judge"],
        "tasks": len(contest.tasks),
        "units": {
            "kind": "tool lists" if contest.is_by_list else "tasks",
            "count": len(set(contest.units.values())),
        },
        "measure": contest.measure,
        "methods": {entrant.name: _method_scores(contest, entrant) for entrant in contest.entrants},
        "pairs": [_pair(contest, before, after) for before, after in _compared(contest)],
        "usage": _usage(contest.summary),
        "cost_usd": _cost(contest.summary),
        "other_cost_usd": {
            "judge": _cost_beside(contest.runs, "judge"),
            "simulated": _cost_beside(contest.runs, "simulated"),
        },
        "complete": not contest.stopped and not any_missing,
        "stopped": contest.stopped,
        "notes": _notes(contest),
        "warnings": list(_warnings(contest, differing)),
    }


def _method_scores(contest: Contest, entrant: Entrant) -> MethodScores:
    units = list(contest.units.values())
    rates = {name: rate(scores, units).to_json() for name, scores in entrant.scores.items()}
    queries = entrant.queries

    task_scores = zip(contest.units, entrant.scores[contest.measure].tolist(), strict=True)
    by_task = {task: TaskScore(score=score, queries=queries.get(task)) for task, score in task_scores}
    return {
        "solve_rate": rates.get("solve_rate"),
        "sopr": rates.get("sopr"),
        "pass_rate": rates["pass_rate"],
        "give_up_rate": rates["give_up_rate"],
        "sopr_sd": None if entrant.judged is None else float(entrant.judged.mean(axis=0).std()),
        "avg_queries": _average(contest, queries, 0, _most_queries(contest)),
        "avg_tokens": _average_tokens(contest, entrant),
        "usage": _usage(entrant.summary),
        "cost_usd": _cost(entrant.summary),
        "responses": entrant.responses(),
        "missing": entrant.missing,
        "by_task": by_task,
    }


def _compared(contest: Contest) -> list[tuple[Entrant, Entrant]]:
    """Across runs, what is asked is how each strategy changed."""
    pairs = list(combinations(contest.entrants, 2))
    if len(contest.runs) == 1:
        return pairs
    alike = [(before, after) for before, after in pairs if before.stem == after.stem]
    return alike or pairs


def _pair(contest: Contest, before: Entrant, after: Entrant) -> MethodPair:
    measure = contest.measure
    change = rate_difference(before.scores[measure], after.scores[measure], list(contest.units.values()))

    shared = [task for task in before.queries if task in after.queries]
    extra_queries = {task: after.queries[task] - before.queries[task] for task in shared}
    most = _most_queries(contest)

    pair: MethodPair = {
        "before": before.name,
        "after": after.name,
        "avg_queries": _average(contest, extra_queries, -most, most),
    }
    pair[measure] = change.to_json()
    return pair


def _average(contest: Contest, by_task: Mapping[str, int], low: float, high: float) -> EstimateJson | None:
    if not by_task:
        return None
    units = [contest.units[task] for task in by_task]
    return mean(list(by_task.values()), units, low, high).to_json()


def _average_tokens(contest: Contest, entrant: Entrant) -> TokenAverage | None:
    tokens = {task: answer.tokens for task, answer in entrant.answers.items()}
    average = _average(contest, tokens, 0, math.inf)
    if not average or not any(tokens.values()):
        return None
    high = None if math.isinf(average["high"]) else average["high"]
    return {"value": average["value"], "low": average["low"], "high": high}


def _most_queries(contest: Contest) -> int:
    """That a task may have taken."""
    limits = [run.identity.get("limits") for run in contest.runs]
    return max(each["queries"] if each else Limits.queries for each in limits)


def _usage(summary: Summary) -> TokenCounts | None:
    return summary.to_json()["usage"] if summary.replies["total"] else None


def _cost(summary: Summary) -> float | None:
    return summary.to_json()["cost_usd"] if summary.replies["total"] else None


def _cost_beside(runs: Sequence[AgentRun], subfolder: str) -> float | None:
    costs = [cost_under(run.folder / subfolder) for run in runs]
    return None if None in costs else sum(filter(None, costs))


def _differing_settings(runs: Sequence[AgentRun]) -> list[str]:
    settings: dict[str, list[object]] = {
        "model": [run.identity.get("model") for run in runs],
        "limits": [run.identity.get("limits") for run in runs],
        "environment": [run.identity.get("environment") for run in runs],
        "judge": [run.plan["judge"] for run in runs],
    }
    return [name for name, values in settings.items() if values.count(values[0]) < len(values)]


def _notes(contest: Contest) -> list[str]:
    of_all_runs = [note for run in contest.runs for note in run.plan["notes"]]
    notes = list(dict.fromkeys(of_all_runs))
    if not contest.left_out:
        notes += held_beyond(len(contest.unplanned), "task")
    return notes


def _warnings(contest: Contest, differing: Sequence[str]) -> Iterator[str]:
    yield from why_incomplete(contest.stopped)
    for name in contest.unreached:
        yield f"{name} has answered no task, so it is left out."
    for setting in differing:
        yield f"These runs differ in their {setting}, and not only in strategy."
    if contest.left_out:
        yield f"Left out: {count(contest.left_out, 'task')} that not every run has."
    for entrant in contest.entrants:
        yield from (f"{entrant.name}: {line}" for line in entrant.warnings())
