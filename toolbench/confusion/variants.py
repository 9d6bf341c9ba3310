"""Fine-tuned and distilled variants of two models, trained and evaluated alike."""

import gc
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, get_args

from toolbench.confusion.dataset import Dataset, Row
from toolbench.confusion.questions import case_of, target_of
from toolbench.confusion.run import TRAINED_ON
from toolbench.core.errors import InputError, needs_extra
from toolbench.core.files import write_json
from toolbench.models.base import ModelOptions
from toolbench.training.recipe import Example, Family, Recipe

if TYPE_CHECKING:
    from toolbench.models.local.model import LocalModel
    from toolbench.training.losses import ReplyLoss

Variant = Literal[
    "base-small",
    "finetuned-small",
    "self-distilled-base-small",
    "distilled-base-big-to-base-small",
    "base-big",
    "finetuned-big",
]
VARIANTS: tuple[Variant, ...] = get_args(Variant)

_FAMILY = 8  # training rows that share one list of candidates, and so one pass over it
_VALIDATION = 32  # rows


@dataclass(frozen=True, kw_only=True)
class VariantsPreset:
    small: str
    big: str
    big_in_four_bits: bool
    examples: int
    test_rows: int
    max_tokens: int
    recipe: Recipe
    alpha: float = 0.5  # the weight of the reference reply; the teacher has the rest
    temperature: float = 2.0


PRESETS = {
    "cpu": VariantsPreset(
        small="hf:HuggingFaceTB/SmolLM2-135M-Instruct",
        big="hf:HuggingFaceTB/SmolLM2-360M-Instruct",
        big_in_four_bits=False,
        examples=400,
        test_rows=112,
        max_tokens=64,
        recipe=Recipe(rank=16, alpha=32, learning_rate=1e-3, batch=1, warmup=0.05, checkpoints=2),
    ),
    "gpu": VariantsPreset(  # ToolArena's models and LoRA settings
        small="hf:Qwen/Qwen2.5-0.5B-Instruct",
        big="hf:Qwen/Qwen2.5-7B-Instruct",
        big_in_four_bits=True,
        examples=2000,
        test_rows=1000,
        max_tokens=256,
        recipe=Recipe(
            rank=8,
            alpha=16,
            learning_rate=2e-4,
            batch=1,
            epochs=3,
            warmup=0.03,
            dropout=0.05,
            modules=("q_proj", "k_proj", "v_proj", "o_proj"),
        ),
    ),
}


@dataclass(frozen=True)
class Workshop:
    preset: VariantsPreset
    dataset: Dataset
    folder: Path
    options: ModelOptions  # the device and the dtype, for both sizes

    def check(self, variants: Sequence[Variant]) -> None:
        """Refuse now what would fail an hour in. No weights are loaded."""
        sizes = {is_big: self._load(is_big) for is_big in {variant.endswith("-big") for variant in variants}}
        if "distilled-base-big-to-base-small" in variants:
            self._loss("distilled-base-big-to-base-small", sizes[False])
        if any(not variant.startswith("base") for variant in variants):
            self.dataset.part("train")

    def model(self, variant: Variant, exact: bool = False) -> "LocalModel":
        """Trained first, if it has to be."""
        is_big, adapter = variant.endswith("-big"), None
        if not variant.startswith("base"):
            adapter = str(self._trained(variant, is_big).resolve())
        decoding = {"choice": "exact"} if exact else {"choice": "sample", "max_tokens": self.preset.max_tokens}
        return self._load(is_big, adapter=adapter, temperature=0, **decoding)

    def adapter(self, variant: Variant) -> Path:
        return self.folder / "adapters" / variant

    def training(self, variant: Variant) -> Path:
        return self.folder / "training" / variant

    def _load(self, is_big: bool, **more: Any) -> "LocalModel":
        name = self.preset.big if is_big else self.preset.small
        if not name.startswith("hf:"):
            raise InputError(f"{name}: training needs the weights, so it is for hf: models only")
        with needs_extra("local", "Training"):
            from toolbench.models.local.model import LocalModel
        gc.collect()  # the last variant's weights
        four_bit = (is_big and self.preset.big_in_four_bits) or None
        return LocalModel(name.removeprefix("hf:"), replace(self.options, four_bit=four_bit, **more))

    def _loss(self, variant: Variant, student: "LocalModel") -> "ReplyLoss":
        from toolbench.training.losses import ReplyLoss

        teacher = self._load("big" in variant).weights if "distilled" in variant else None
        return ReplyLoss(student.weights, teacher, self.preset.alpha, self.preset.temperature)

    def _trained(self, variant: Variant, is_big: bool) -> Path:
        student, preset = self._load(is_big), self.preset
        from toolbench.training.trainer import train

        loss = self._loss(variant, student)
        rows = self.dataset.part("train").subset(preset.examples, preset.recipe.seed)
        held = replace(self.dataset, rows=[row for row in self.dataset.rows if row.split == "validation"])
        families = [_families(part, student) for part in (rows, held.subset(_VALIDATION, preset.recipe.seed))]
        steps = train(student.weights, families[0], preset.recipe, self.training(variant), loss, families[1])
        shutil.copytree(steps[max(steps)], self.adapter(variant), dirs_exist_ok=True)
        write_json(
            self.adapter(variant) / TRAINED_ON, {"format": 1, "templates": sorted({r.template for r in rows.rows})}
        )
        return self.adapter(variant)


def shared_lists(dataset: Dataset) -> list[list[Row]]:
    """Rows of one group take over one row's candidates, where their own tool is among them.

    Each row's list is then as likely as before, and the model sees one list with several right answers.
    """
    families: list[list[Row]] = []
    with_room: dict[str, list[list[Row]]] = {}
    for row in dataset.rows:
        open_ = with_room.setdefault(dataset.groups[row.tool], [])
        if (family := next((each for each in open_ if row.tool in each[0].candidates), None)) is None:
            families.append(family := [])
            open_.append(family)
        family.append(replace(row, candidates=family[0].candidates) if family else row)
        if len(family) == _FAMILY:
            open_.remove(family)
    return families


def _families(dataset: Dataset, model: "LocalModel") -> list[Family]:
    def example(row: Row) -> Example:
        case = case_of(dataset, row)
        prompt = model.template.encode(case)
        return Example((*prompt, *model.reply_tokens(target_of(case, row))), first_target=len(prompt))

    return [Family(tuple(map(example, rows))) for rows in shared_lists(dataset)]
