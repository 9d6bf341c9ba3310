"""The sizes at which the pre-training experiment runs."""

from dataclasses import dataclass

from toolbench.models import ModelOptions
from toolbench.training.recipe import Recipe


@dataclass(frozen=True, kw_only=True)
class PretrainingPreset:
    model: str
    options: ModelOptions
    documents: int
    words: int  # in a document
    longest: int  # tokens in a training example
    recipe: Recipe


PRESETS = {
    "cpu": PretrainingPreset(
        model="hf:HuggingFaceTB/SmolLM2-135M-Instruct",
        options=ModelOptions(),
        documents=360,
        words=120,
        longest=256,
        recipe=Recipe(rank=16, alpha=8, rank_stabilised=True, learning_rate=3e-4, batch=4),
    ),
    # The study's settings.
    "gpu": PretrainingPreset(
        model="hf:unsloth/Qwen3-8B-Base-unsloth-bnb-4bit",
        options=ModelOptions(protocol="text", choice="sample", chat_template=False),
        documents=2437,
        words=1200,
        longest=2048,
        recipe=Recipe(
            rank=128,
            alpha=32,
            rank_stabilised=True,
            learning_rate=5e-5,
            embedding_rate=5e-6,
            batch=2,
            accumulation=8,
            eight_bit_optimiser=True,
        ),
    ),
}
