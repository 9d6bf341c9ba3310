"""Making each variant's model: loading its weights, and training its adapter if it has one."""

import gc
import shutil
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from toolbench.confusion.dataset import Dataset, DatasetRow
from toolbench.confusion.questions import case_of, reference_reply
from toolbench.confusion.trained_on import record_templates
from toolbench.confusion.variants import MAKEUP, ModelSize, Variant, VariantsPreset
from toolbench.core.errors import InputError, needs_extra
from toolbench.models.base import ModelOptions, Scoring
from toolbench.training.recipe import Example, Family

if TYPE_CHECKING:
    from toolbench.models.local.model import LocalModel
    from toolbench.training.losses import ReplyLoss

_FAMILY_SIZE = 8  # training rows that share one list of candidates, and so one pass over it
_VALIDATION_ROWS = 32


@dataclass(frozen=True)
class Workshop:
    preset: VariantsPreset
    dataset: Dataset  # with all its splits
    folder: Path
    options: ModelOptions  # the device and the dtype, for both sizes
    scoring: Scoring = "whole"  # under exact choice

    def check(self, variants: Sequence[Variant]) -> None:
        """Refuse now what would fail an hour in. No weights are loaded."""
        makeups = [MAKEUP[variant] for variant in variants]
        sizes = sorted({makeup.size for makeup in makeups}, reverse=True)
        models = {size: self._load(size, self.options) for size in sizes}

        for makeup in makeups:
            if makeup.teacher not in (None, makeup.size):
                self._loss(models[makeup.size], makeup.teacher)  # it refuses tokenizers that differ
        if any(makeup.is_trained for makeup in makeups):
            self.dataset.part("train")

    def model(self, variant: Variant, exact: bool = False) -> "LocalModel":
        """The variant, set to decode greedily. It is trained first, if it has to be."""
        if exact:
            options = replace(self.options, temperature=0, choice="exact", scoring=self.scoring)
        else:
            options = replace(self.options, temperature=0, choice="sample", max_tokens=self.preset.max_tokens)

        makeup = MAKEUP[variant]
        if makeup.is_trained:
            self._train(variant)
            options = replace(options, adapter=str(self.adapter_folder(variant).resolve()))
        return self._load(makeup.size, options)

    def training_rows(self) -> Dataset:
        return self.dataset.part("train").subset(self.preset.examples, self.preset.recipe.seed)

    def adapter_folder(self, variant: Variant) -> Path:
        return self.folder / "adapters" / variant

    def training_folder(self, variant: Variant) -> Path:
        return self.folder / "training" / variant

    def _load(self, size: ModelSize, options: ModelOptions) -> "LocalModel":
        name = self.preset.big if size == "big" else self.preset.small
        if not name.startswith("hf:"):
            raise InputError(f"{name}: training needs the weights, so it is for hf: models only")
        with needs_extra("local", "Training"):
            from toolbench.models.local.model import LocalModel

        gc.collect()  # frees the weights that the last training held
        if size == "big" and self.preset.big_in_four_bits:
            options = replace(options, four_bit=True)
        return LocalModel(name.removeprefix("hf:"), options)

    def _loss(self, student: "LocalModel", teacher_size: ModelSize | None) -> "ReplyLoss":
        from toolbench.training.losses import ReplyLoss

        teacher = self._load(teacher_size, self.options).weights if teacher_size else None
        return ReplyLoss(student.weights, teacher, self.preset.alpha, self.preset.temperature)

    def _train(self, variant: Variant) -> None:
        """Do what the variant's training still lacks, and copy its last checkpoint to its adapter's folder."""
        makeup = MAKEUP[variant]
        student = self._load(makeup.size, self.options)
        loss = self._loss(student, makeup.teacher)

        recipe = self.preset.recipe
        rows = self.training_rows()
        held_out = self.dataset.part("validation", may_be_empty=True).subset(_VALIDATION_ROWS, recipe.seed)

        from toolbench.training.trainer import train

        checkpoints = train(
            student.weights,
            _families(rows, student),
            recipe,
            self.training_folder(variant),
            loss,
            held_out=_families(held_out, student),
        )
        last_step = max(checkpoints)
        shutil.copytree(checkpoints[last_step], self.adapter_folder(variant), dirs_exist_ok=True)
        record_templates(self.adapter_folder(variant), rows.templates())


def shared_lists(dataset: Dataset) -> list[list[DatasetRow]]:
    """Families of rows. Rows of one group take over one row's candidates, where their own tool is among them.

    Each row's list is then as likely as before, and the model sees one list with several right answers.
    """
    families = []
    unfilled_by_group: dict[str, list[list[DatasetRow]]] = defaultdict(list)
    for row in dataset.rows:
        unfilled = unfilled_by_group[dataset.groups[row.tool]]
        family = _family_offering(row.tool, unfilled)
        if family:
            family.append(replace(row, candidates=family[0].candidates))
        else:
            family = [row]
            families.append(family)
            unfilled.append(family)

        if len(family) == _FAMILY_SIZE:
            unfilled.remove(family)
    return families


def _family_offering(tool: str, families: list[list[DatasetRow]]) -> list[DatasetRow] | None:
    for family in families:
        if tool in family[0].candidates:
            return family
    return None


def _families(dataset: Dataset, model: "LocalModel") -> list[Family]:
    families = []
    for rows in shared_lists(dataset):
        examples = [_example(dataset, row, model) for row in rows]
        families.append(Family(tuple(examples)))
    return families


def _example(dataset: Dataset, row: DatasetRow, model: "LocalModel") -> Example:
    case = case_of(dataset, row)
    prompt = model.template.encode(case)
    reply = model.reply_tokens(reference_reply(case, row))
    return Example((*prompt, *reply), first_target=len(prompt))
