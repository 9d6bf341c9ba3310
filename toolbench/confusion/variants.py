"""The six variants of a small and a big model, and the settings that they are trained and tested with."""

from dataclasses import dataclass
from typing import Literal, get_args

from toolbench.training.recipe import Recipe

Variant = Literal[
    "base-small",
    "finetuned-small",
    "self-distilled-base-small",
    "distilled-base-big-to-base-small",
    "base-big",
    "finetuned-big",
]
VARIANTS: tuple[Variant, ...] = get_args(Variant)

ModelSize = Literal["small", "big"]


@dataclass(frozen=True)
class VariantMakeup:
    size: ModelSize
    is_trained: bool = False
    teacher: ModelSize | None = None  # if it is distilled

    def uses(self, size: ModelSize) -> bool:
        return size in (self.size, self.teacher)


MAKEUP: dict[Variant, VariantMakeup] = {
    "base-small": VariantMakeup("small"),
    "finetuned-small": VariantMakeup("small", is_trained=True),
    "self-distilled-base-small": VariantMakeup("small", is_trained=True, teacher="small"),
    "distilled-base-big-to-base-small": VariantMakeup("small", is_trained=True, teacher="big"),
    "base-big": VariantMakeup("big"),
    "finetuned-big": VariantMakeup("big", is_trained=True),
}


@dataclass(frozen=True, kw_only=True)
class VariantsPreset:
    small: str
    big: str
    big_in_four_bits: bool
    examples: int  # training rows
    test_rows: int
    max_tokens: int  # of a reply in the test
    recipe: Recipe
    alpha: float = 0.5  # in distillation, the weight of the reference reply; the teacher has the rest
    temperature: float = 2.0  # of distillation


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
