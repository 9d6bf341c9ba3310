"""The scores of confusion runs, and their differences."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict
from itertools import combinations
from pathlib import Path
from typing import TypeVar

import numpy as np

from toolbench.confusion.dataset import Row
from toolbench.confusion.domain import LEVELS
from toolbench.confusion.lexical import baselines, consistent
from toolbench.confusion.run import predictions, stored_dataset
from toolbench.core.means import bootstrapped, mean, rate, rate_difference
from toolbench.core.names import distinct
from toolbench.core.stats import Estimate, Floats
from toolbench.core.store import Run
from toolbench.core.text import count
from toolbench.core.types import OUTCOMES, Json
from toolbench.runner.budget import cost_under
from toolbench.runner.summary import Summary, held_beyond, why_incomplete

T = TypeVar("T")

NOT_OFFERED, UNREADABLE = "(not offered)", "(unreadable)"


class ConfusionScores:
    """One run. A reply that cannot be read is wrong; a row whose request failed is left out, and reported."""

    def __init__(self, folder: Path) -> None:
        self._run = Run(folder)
        self._plan, self._model = self._run.plan(), self._run.identity["model"]
        self._dataset, self._summary = stored_dataset(self._plan), Summary(self._model["name"])
        planned = {row.id for row in self._dataset.rows}
        stored = list(self._run.trials)
        trials = [trial for trial in stored if trial.key in planned]
        self._beyond = len(stored) - len(trials)
        for trial in trials:
            self._summary.add(trial)
        self._found = predictions(self._dataset, trials)
        self.rows = [row for row, _ in self._found]
        self.right = np.array([said.tool == row.tool for row, said in self._found], dtype=float)
        self._templates = [row.template for row in self.rows]
        self.label: str = self._plan["label"] or self._model["name"] + "+adapter" * bool(self._model.get("adapter"))

    def to_json(self) -> Json:
        dataset, outcomes = self._dataset, Counter(said.outcome for _, said in self._found)
        outcomes["error"] = self._summary.outcomes["error"]
        return {
            "format": 1,
            "kind": "confusion",
            "label": self.label,
            "model": self._model,
            "dataset": {
                "name": dataset.name,
                "rows": len(dataset.rows),
                "templates": len({row.template for row in dataset.rows}),
                "splits": sorted({row.split or "none" for row in dataset.rows}),
                "in_group_share": dataset.in_group_share(),
            },
            "rows": len(self.rows),
            **(self._scores() if self.rows else dict.fromkeys(["accuracy", "macro_f1"])),
            **self._summary.to_json(),
            "judge_cost_usd": cost_under(self._run.folder / "judge"),
            "outcomes": {outcome: outcomes[outcome] for outcome in OUTCOMES},
            "complete": len(self.rows) == len(dataset.rows) and not self._plan["stopped"],
            "stopped": self._plan["stopped"],
            "notes": held_beyond(self._beyond, "row"),
            "warnings": list(self._warnings()),
        }

    def _scores(self) -> Json:
        accuracy, guesses = rate(self.right, self._templates), baselines(self._dataset, self.rows)
        said = [(prediction.reasoning, prediction.tool) for _, prediction in self._found]
        fits = None if self._model["choice"] == "exact" else consistent(self._dataset, self.rows, said)
        return {
            "accuracy": asdict(accuracy),
            "macro_f1": asdict(self._macro_f1(accuracy)),
            "by_group": self._by(lambda row: self._dataset.groups[row.tool]),
            "by_difficulty": {LEVELS[level]: each for level, each in self._by(lambda row: row.difficulty).items()},
            "by_position": {str(n): each for n, each in self._by(lambda r: r.candidates.index(r.tool) + 1).items()},
            "baselines": {
                name: {
                    # The guesses' credit is an expectation, with no coin's noise in it.
                    **asdict(rate(credit, self._templates) if name == "tfidf" else mean(credit, self._templates, 0, 1)),
                    "lead": asdict(rate_difference(credit, self.right, self._templates)),
                }
                for name, credit in guesses.items()
            },
            "consistency": None if fits is None else asdict(rate(fits, self._templates)),
            "bertscore_f1": self._graded("bertscore", 0, 1),
            "judge": self._plan.get("judge"),
            "judge_score": self._graded("marks", 1, 5),
            "matrix": self._matrix(),
        }

    def _by(self, key: Callable[[Row], T]) -> dict[T, Json]:
        keys, templates = np.array(list(map(key, self.rows))), np.array(self._templates)
        return {
            value: {**asdict(rate(self.right[among], templates[among].tolist())), "rows": int(among.sum())}
            for value in np.unique(keys).tolist()
            for among in [keys == value]
        }

    def _macro_f1(self, accuracy: Estimate) -> Estimate:
        """Over the tools that are right at least once. An invented name adds no class."""
        tools = np.array(sorted({row.tool for row in self.rows}))
        true = np.array([row.tool for row in self.rows])[:, None] == tools
        said = np.array([prediction.tool or "" for _, prediction in self._found])[:, None] == tools

        def macro(totals: Floats) -> float:
            hits, truths, picks = totals.reshape(3, -1)
            return float((2 * hits / np.maximum(truths + picks, 1))[truths > 0].mean())

        found = bootstrapped(macro, np.hstack([true & said, true, said]), self._templates)
        # Resampling shows no spread where all rows agree, so it is never taken as surer than the accuracy.
        below, above = accuracy.value - accuracy.low, accuracy.high - accuracy.value
        low, high = min(found.low, found.value - below), max(found.high, found.value + above)
        return Estimate(found.value, max(low, 0), min(high, 1))

    def _graded(self, name: str, low: float, high: float) -> Json | None:
        grades = self._plan.get(name) or {}
        rows = [row for row in self.rows if grades.get(row.id) is not None]
        return asdict(mean([grades[r.id] for r in rows], [r.template for r in rows], low, high)) if rows else None

    def _matrix(self) -> Json:
        tools = sorted(self._dataset.tools, key=lambda name: (self._dataset.groups[name], name))
        other = {"unknown_tool": NOT_OFFERED}
        counts = Counter((row.tool, said.tool or other.get(said.outcome, UNREADABLE)) for row, said in self._found)
        columns = [*tools, NOT_OFFERED, UNREADABLE]
        return {"true": tools, "predicted": columns, "counts": [[counts[t, p] for p in columns] for t in tools]}

    def _warnings(self) -> Iterator[str]:
        yield from why_incomplete(self._plan["stopped"])
        yield from self._summary.troubles()
        if left := len(self._dataset.rows) - len(self.rows):
            yield f"The scores leave out {count(left, 'row')} with no reply."
        if unread := sum(mark is None for mark in self._plan.get("marks", {}).values()):
            yield f"The judge's score leaves out {count(unread, 'row')} for which its reply could not be read."
        if bare := sum(score is None for score in self._plan.get("bertscore", {}).values()):
            yield f"BERTScore leaves out {count(bare, 'row')} with no reference reasoning."
        if seen := self._plan["rows_trained_on"]:
            yield f"The adapter was trained on the templates of {count(seen, 'row')}. Use its seed and the test split."
        if seen is None:
            yield "The adapter does not say which templates it was trained on, so these may be among them."


def compare(runs: Sequence[ConfusionScores]) -> Json:
    labels = distinct(run.label for run in runs)
    variants = {label: run.to_json() for label, run in zip(labels, runs, strict=True)}
    pairs = [(labels[a], labels[b], _change(runs[a], runs[b])) for a, b in combinations(range(len(runs)), 2)]
    warnings = [f"{label}: {line}" for label, report in variants.items() for line in report["warnings"]]
    if len({frozenset(row.id for row in run.rows) for run in runs}) > 1:
        warnings.append("These runs answered different rows. Each difference is over the rows that its two runs share.")
    return {
        "format": 1,
        "kind": "variants",
        "variants": variants,
        "pairs": [{"before": before, "after": after, **change} for before, after, change in pairs if change],
        "complete": all(report["complete"] for report in variants.values()),
        "warnings": warnings,
    }


def _change(before: ConfusionScores, after: ConfusionScores) -> Json | None:
    was = {(row.id, row.query): right for row, right in zip(before.rows, before.right, strict=True)}
    shared = [(row, right) for row, right in zip(after.rows, after.right, strict=True) if (row.id, row.query) in was]
    if not shared:
        return None
    old, new = [was[row.id, row.query] for row, _ in shared], [right for _, right in shared]
    return {"rows": len(shared), "accuracy": asdict(rate_difference(old, new, [row.template for row, _ in shared]))}
