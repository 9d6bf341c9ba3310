"""The scores of a comparison of strategies, from its run folder."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from itertools import combinations
from pathlib import Path

import numpy as np

from toolbench.agents.answers import Answer
from toolbench.agents.judging import unreadable, verdict_scores
from toolbench.agents.run import answers_of
from toolbench.agents.worlds import is_solved
from toolbench.core.errors import InputError
from toolbench.core.means import mean, rate, rate_difference
from toolbench.core.names import distinct
from toolbench.core.stats import Floats
from toolbench.core.store import Run, TrialLog
from toolbench.core.text import count
from toolbench.core.types import Json
from toolbench.inference.search.harness import Limits
from toolbench.inference.search_job import run_folder
from toolbench.runner.budget import cost_under
from toolbench.runner.summary import Summary, held_beyond, why_incomplete

_FEWEST_GROUPS = 5


@dataclass(frozen=True)
class Entrant:
    """One strategy's answers. A task without an answer file fails."""

    name: str
    stem: str
    answers: Mapping[str, Answer]
    tasks: Sequence[Json]
    verdicts: Json | None
    summary: Summary

    @cached_property
    def scores(self) -> dict[str, Floats]:
        """For each rate, the score on each task."""
        found = [(self.answers.get(task["id"]), task["key"]) for task in self.tasks]
        scores = {
            "pass_rate": np.array([bool(answer and answer.passed) for answer, _ in found], dtype=float),
            "give_up_rate": np.array([bool(answer and answer.gave_up) for answer, _ in found], dtype=float),
        }
        if self.verdicts is not None:
            scores["sopr"] = verdict_scores(self.verdicts, [task["id"] for task in self.tasks]).mean(axis=1)
        if all(key for _, key in found):
            scores["solve_rate"] = np.array([bool(a and is_solved(a.text, key)) for a, key in found], dtype=float)
        return scores


class Results:
    """Of one run, or of several on the tasks that they share."""

    def __init__(self, *folders: Path) -> None:
        self._runs = list(map(Run, folders))
        self._plans = [run.plan() for run in self._runs]
        asked = [{(task["id"], task["query"]) for task in plan["tasks"]} for plan in self._plans]
        shared = set.intersection(*asked)
        if not shared:
            raise InputError(f"{', '.join(map(str, folders))}: these runs share no task, so they cannot be compared")
        self._left_out = len(set.union(*asked) - shared)
        self.tasks: list[Json] = [task for task in self._plans[0]["tasks"] if (task["id"], task["query"]) in shared]
        groups = {task["id"]: task["group"] for task in self.tasks}
        self._by_list = len(set(groups.values())) >= _FEWEST_GROUPS
        self._groups = groups if self._by_list else {task: task for task in groups}
        self._budget = max(run.identity.get("limits", vars(Limits()))["queries"] for run in self._runs)
        labels = distinct(folder.resolve().name for folder in folders)
        self._stopped = next(filter(None, (plan["stopped"] for plan in self._plans)), None)
        self._summary, self._beyond = Summary(""), set[str]()
        entrants = [
            self._entrant(run, plan, method, f"{label}: " * (len(folders) > 1))
            for label, run, plan in zip(labels, self._runs, self._plans, strict=True)
            for method in plan["methods"]
        ]
        # A strategy that was never reached has not failed.
        self.entrants = [entrant for entrant in entrants if entrant.answers or not self._stopped] or entrants
        self._unreached = [entrant.name for entrant in entrants if not any(entrant is kept for kept in self.entrants)]
        # The strictest measure that every strategy has.
        common = set.intersection(*(set(entrant.scores) for entrant in self.entrants))
        self.measure = next(name for name in ("solve_rate", "sopr", "pass_rate") if name in common)

    def to_json(self) -> Json:
        methods = {entrant.name: self._scored(entrant) for entrant in self.entrants}
        settings = {key: [run.identity.get(key) for run in self._runs] for key in ("model", "limits", "environment")}
        settings["judge"] = [plan["judge"] for plan in self._plans]
        differing = [key for key, values in settings.items() if values.count(values[0]) < len(values)]
        stopped, spent = self._stopped, self._summary.to_json()
        pairs = list(combinations(self.entrants, 2))
        # Across runs, what is asked is how each strategy changed.
        pairs = [(before, after) for before, after in pairs if before.stem == after.stem and self._runs[1:]] or pairs
        costs = {name: [cost_under(run.folder / name) for run in self._runs] for name in ("judge", "simulated")}
        return {
            "format": 1,
            "kind": "agent",
            **{key: None if key in differing else values[0] for key, values in settings.items()},
            "tasks": len(self.tasks),
            "units": {"kind": "tool lists" if self._by_list else "tasks", "count": len(set(self._groups.values()))},
            "measure": self.measure,
            "methods": methods,
            "pairs": [self._pair(*pair) for pair in pairs],
            **{key: spent[key] if spent["replies"]["total"] else None for key in ("usage", "cost_usd")},
            "other_cost_usd": {name: None if None in each else sum(filter(None, each)) for name, each in costs.items()},
            "complete": not stopped and not any(method["missing"] for method in methods.values()),
            "stopped": stopped,
            "notes": [
                *dict.fromkeys(note for plan in self._plans for note in plan["notes"]),
                *(held_beyond(len(self._beyond), "task") if not self._left_out else ()),
            ],
            "warnings": [
                *why_incomplete(stopped),
                *(f"{name} has answered no task, so it is left out." for name in self._unreached),
                *(f"These runs differ in their {key}, and not only in strategy." for key in differing),
                *[f"Left out: {count(self._left_out, 'task')} that not every run has."] * bool(self._left_out),
                *(line for entrant in self.entrants for line in self._warnings(entrant)),
            ],
        }

    def _entrant(self, run: Run, plan: Json, method: Json, prefix: str) -> Entrant:
        summary = Summary((run.identity.get("model") or {}).get("name", ""))
        for trial in TrialLog(run_folder(run.folder / method["folder"], method["stem"]) / "trials.jsonl"):
            if trial.key in self._groups:
                summary.add(trial)
                self._summary.add(trial)
            else:
                self._beyond.add(trial.key)
        answers = answers_of(run.folder, {"tasks": self.tasks}, method)
        own = {task["id"]: task for task in plan["tasks"]}  # with the answers that were right in that run
        tasks = [own[task] for task in self._groups]
        return Entrant(prefix + method["name"], method["stem"], answers, tasks, method.get("verdicts"), summary)

    def _scored(self, entrant: Entrant) -> Json:
        answers, spent = entrant.answers, entrant.summary.to_json()
        rates = {name: asdict(rate(scores, list(self._groups.values()))) for name, scores in entrant.scores.items()}
        tokens = {task: answer.tokens for task, answer in answers.items()}
        judged = None if entrant.verdicts is None else verdict_scores(entrant.verdicts, list(self._groups))
        return {
            **dict.fromkeys(["solve_rate", "sopr"]),
            **rates,
            "sopr_sd": None if judged is None else float(judged.mean(axis=0).std()),
            "avg_queries": self._mean({task: answer.queries for task, answer in answers.items()}, 0, self._budget),
            "avg_tokens": self._mean(tokens, 0, math.inf) if any(tokens.values()) else None,
            "usage": spent["usage"] if spent["replies"]["total"] else None,
            "cost_usd": spent["cost_usd"] if spent["replies"]["total"] else None,
            "responses": dict(sum((answer.sources for answer in answers.values()), Counter())),
            "missing": len(self.tasks) - len(answers),
            "by_task": {
                task: {"score": score, "queries": answers[task].queries if task in answers else None}
                for task, score in zip(self._groups, entrant.scores[self.measure].tolist(), strict=True)
            },
        }

    def _pair(self, before: Entrant, after: Entrant) -> Json:
        was, now = (entrant.scores[self.measure] for entrant in (before, after))
        both = [task for task in before.answers if task in after.answers]
        extra = {task: after.answers[task].queries - before.answers[task].queries for task in both}
        return {
            "before": before.name,
            "after": after.name,
            self.measure: asdict(rate_difference(was, now, list(self._groups.values()))),
            "avg_queries": self._mean(extra, -self._budget, self._budget),
        }

    def _mean(self, values: Mapping[str, int], low: float, high: float) -> Json | None:
        groups = [self._groups[task] for task in values]
        if not values:
            return None
        found = asdict(mean(list(values.values()), groups, low, high))
        return found | {"high": None} if math.isinf(found["high"]) else found

    def _warnings(self, entrant: Entrant) -> list[str]:
        votes = sum((Counter(answer.votes) for answer in entrant.answers.values()), Counter[str]())
        found = entrant.summary.troubles() if entrant.summary.requested else []
        if missing := len(self.tasks) - len(entrant.answers):
            found.append(f"its rates count {count(missing, 'task')} without an answer file as failed.")
        if votes["unreadable"]:
            found.append(
                f"{votes['unreadable']:,} of {votes['cast']:,} ranking votes were unreadable and count as ties."
            )
        answers = entrant.answers.values()
        if rejected := [reason for answer in answers for reason in answer.rejections]:
            found.append(f"{count(len(rejected), 'request')} rejected in mid-search, each a dead end: {rejected[0]}")
        calls = [node for answer in answers for node in answer.root.walk() if node.source in ("service", "live")]
        if calls and all(node.observation_code for node in calls):
            found.append(f"all {len(calls):,} tool calls failed, so check the tools before you trust these figures.")
        if old := sum(answer.is_outlined for answer in answers):
            found.append(f"{count(old, 'answer')} from an earlier toolbias, whose offline tools gave no values.")
        if unread := unreadable(entrant.verdicts or {}):
            found.append(f"{count(unread, 'verdict')} of the judge could not be read, and count as unsolved.")
        return [f"{entrant.name}: {line}" for line in found]
