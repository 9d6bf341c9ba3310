"""The study's results, recomputed for each condition whose runs a copy holds."""

from collections.abc import Callable, Mapping, Sequence

from toolbench.bias.sources.study_copy import StudyCopy
from toolbench.bias.study_facts import PublishedRow, facts
from toolbench.core.progress import progress_bar
from toolbench.core.text import count
from toolbench.formats.study_files import PRETRAINING, read_small_k
from toolbench.study.conditions import average_small_k, recompute_row, score_ablation, score_perturbation
from toolbench.study.download import changed
from toolbench.study.pretraining import score_pretraining
from toolbench.study.result import AblationScores, PerturbationShift, RecomputedRow, ReproductionReport

FORMAT = 1


def reproduce(study: StudyCopy) -> ReproductionReport:
    with progress_bar(_number_of_conditions(), "Scoring", "condition", delay=2) as bar:
        conditions = _HeldConditions(study, on_condition=bar.update)
        report: ReproductionReport = {
            "format": FORMAT,
            "kind": "reproduction",
            "source": str(study.folder),
            "models": conditions.table(facts()["models"]),
            "mitigation": conditions.table(facts()["mitigation"]),
            "ablations": conditions.ablations(),
            "perturbations": conditions.perturbations(),
            "small_k": [average_small_k(condition) for condition in read_small_k(study.folder)],
            "pretraining": score_pretraining(study.folder),
            "warnings": [],
        }

    if not report["models"]:
        first_model = next(iter(facts()["models"]))
        study.rows(first_model)  # the reader's error names the file and the cause

    report["warnings"] = _warnings(study, conditions.absent)
    if not report["pretraining"]:
        report["warnings"].append(f"Files of {PRETRAINING} are missing, so that experiment is left out.")
    return report


class _HeldConditions:
    """Scores the conditions that a copy holds, and notes the runs that it lacks."""

    def __init__(self, study: StudyCopy, on_condition: Callable[[], object]) -> None:
        self.absent: list[str] = []  # tags
        self._study = study
        self._on_condition = on_condition

    def table(self, rows: Mapping[str, PublishedRow]) -> dict[str, RecomputedRow]:
        return {key: recompute_row(self._study, row) for key, row in rows.items() if self._holds(row["runs"])}

    def ablations(self) -> dict[str, list[AblationScores]]:
        scores: dict[str, list[AblationScores]] = {}
        for name, ablation in facts()["ablations"].items():
            scores[name] = []
            for point in ablation["points"]:
                if self._holds(point["runs"]):
                    scores[name].append(score_ablation(self._study, point))
        return scores

    def perturbations(self) -> dict[str, dict[str, PerturbationShift]]:
        shifts: dict[str, dict[str, PerturbationShift]] = {}
        for plain_run, edits in facts()["perturbations"].items():
            shifts[plain_run] = {}
            for edit, tags in edits.items():
                if self._holds([plain_run, *tags]):
                    shifts[plain_run][edit] = score_perturbation(self._study, plain_run, tags)
        return shifts

    def _holds(self, tags: Sequence[str]) -> bool:
        self._on_condition()
        lacking = [tag for tag in tags if not self._study.has(tag)]
        self.absent += lacking
        return not lacking


def _number_of_conditions() -> int:
    known = facts()
    points = sum(len(ablation["points"]) for ablation in known["ablations"].values())
    edits = sum(len(edits) for edits in known["perturbations"].values())
    return len(known["models"]) + len(known["mitigation"]) + points + edits


def _warnings(study: StudyCopy, absent: Sequence[str]) -> list[str]:
    warnings = []
    if edited := changed(study.folder):
        commit = facts()["commit"][:7]
        warnings.append(f"This copy is not commit {commit} in {count(len(edited), 'file')}, such as {edited[0]}.")

    if absent:
        tags = ", ".join(dict.fromkeys(absent))
        warnings.append(f"The selections of {tags} are missing or empty, so their conditions are left out.")
    return warnings
