"""Training a LoRA adapter, with checkpoints, so that a run that is resumed ends as if it had never stopped.

The loop is our own because that of transformers keeps its state in pickles.
"""

import math
import shutil
import time
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch

from toolbench.core.digests import digest
from toolbench.core.errors import InputError, needs_extra
from toolbench.core.files import write_json
from toolbench.core.progress import progress_bar
from toolbench.core.seeds import stream
from toolbench.core.store import Run, open_run
from toolbench.core.types import Json
from toolbench.models.local.weights import Weights
from toolbench.training import team
from toolbench.training.batches import Batch
from toolbench.training.learner import Learner, Loss
from toolbench.training.recipe import Example, Family, Recipe, Units, members
from toolbench.training.record import LOSSES, VALIDATION, validation_losses
from toolbench.training.state import STATE, TrainingState

_SAVE_SECONDS = 120.0
_MOST_GRADIENT_NORM = 1.0


def next_token_loss(network: Any, batch: Batch) -> torch.Tensor:
    loss: torch.Tensor = network(**batch, use_cache=False).loss
    return loss


def train(
    weights: Weights, examples: Units, recipe: Recipe, folder: Path, loss: Loss = next_token_loss, held_out: Units = ()
) -> dict[int, Path]:
    """Train what `folder` still lacks. Gives the adapter of each checkpoint, by its step."""
    all_have_targets = all(1 <= example.first_target < len(example.tokens) for example in members(examples))
    if not examples or not all_have_targets:
        raise InputError(f"{folder}: there are no examples, or one has no token to learn")
    if weights.adapter:
        raise InputError(f"{weights.adapter}: is an adapter, and training starts from a whole model")

    identity = {
        "kind": "training",
        "model": weights.identity,
        "recipe": asdict(recipe),
        "examples": digest([_fields(unit) for unit in examples])[:16],
        "loss": getattr(loss, "identity", None),
    }
    has_begun = any(folder.glob("step-*")) or (folder / STATE).exists()
    if has_begun:
        Run(folder).check(identity)

    adapters = {step: folder / f"step-{step}" for step in recipe.checkpoint_steps(len(examples))}
    with open_run(folder, identity, location=weights.device):
        if not all(path.is_dir() for path in adapters.values()):
            _Training(weights, recipe, folder, loss).run(examples, held_out, adapters)
        (folder / STATE).unlink(missing_ok=True)
    return adapters


def _fields(unit: Example | Family) -> Json:
    """As `asdict` gives them, which would copy every token."""
    return {"members": [vars(member) for member in unit.members]} if isinstance(unit, Family) else vars(unit)


class _Training:
    def __init__(self, weights: Weights, recipe: Recipe, folder: Path, loss: Loss) -> None:
        self._recipe = recipe
        self._folder = folder

        team.enlist(weights, recipe, loss)
        learner = Learner(weights, recipe, loss)
        optimiser = _optimiser(learner.trained, recipe)
        scaler = torch.amp.GradScaler(learner.device.type, enabled=weights.dtype == "float16")
        self._state = TrainingState(learner, optimiser, scaler)
        self._peak_rates = [group["lr"] for group in optimiser.param_groups]

    def run(self, examples: Units, held_out: Units, adapters: dict[int, Path]) -> None:
        state = self._state
        steps = list(_steps(examples, self._recipe))
        first_missing = min(step for step, path in adapters.items() if not path.is_dir())
        state.restore(self._folder / STATE, before_step=first_missing)

        saved_at = time.monotonic()
        with progress_bar(len(steps) - state.steps_done, f"Training {self._folder.name}", "step") as bar:
            for units in steps[state.steps_done :]:
                self._set_rates(len(steps))
                state.losses.append(self._step(units))

                adapter = adapters.get(state.steps_done)
                if adapter:
                    self._validate(held_out)
                    self._save_adapter(adapter)
                if adapter or time.monotonic() - saved_at > _SAVE_SECONDS:
                    state.save(self._folder / STATE)
                    saved_at = time.monotonic()

                bar.set_postfix_str(f"loss {state.losses[-1]:.3f}", refresh=False)
                bar.update()

    def _set_rates(self, all_steps: int) -> None:
        factor = self._recipe.rate_factor(self._state.steps_done, all_steps)
        for group, peak in zip(self._state.optimiser.param_groups, self._peak_rates, strict=True):
            group["lr"] = peak * factor

    def _step(self, units: Units) -> float:
        state = self._state
        seed = int(stream(self._recipe.seed, "dropout", state.steps_done).integers(2**31))
        scale = state.scaler.scale(torch.ones((), device=state.learner.device)).item()
        loss = team.learn(state.learner, units, scale, seed)
        if not math.isfinite(loss):
            raise InputError(f"{self._folder}: the loss is not finite; try a lower learning rate or float32")

        state.scaler.unscale_(state.optimiser)
        torch.nn.utils.clip_grad_norm_(state.learner.trained.values(), _MOST_GRADIENT_NORM)
        state.scaler.step(state.optimiser)
        state.scaler.update()
        state.optimiser.zero_grad()
        return loss

    def _validate(self, units: Units) -> None:
        if not units:
            return
        losses = validation_losses(self._folder)
        losses[str(self._state.steps_done)] = self._state.learner.mean_loss(units)
        write_json(self._folder / VALIDATION, losses)

    def _save_adapter(self, path: Path) -> None:
        write_json(self._folder / LOSSES, self._state.losses, indent=None)

        draft = path.with_name(f".{path.name}.tmp")
        self._state.learner.network.save_pretrained(draft, save_embedding_layers=False)
        (draft / "README.md").unlink(missing_ok=True)  # a blank model card
        shutil.rmtree(path, ignore_errors=True)
        draft.rename(path)


def _optimiser(trained: dict[str, torch.nn.Parameter], recipe: Recipe) -> torch.optim.Optimizer:
    lora = [parameter for name, parameter in trained.items() if "lora_" in name]
    embeddings = [parameter for name, parameter in trained.items() if "lora_" not in name]
    groups: list[dict[str, Any]] = [
        {"params": lora, "lr": recipe.learning_rate},
        {"params": embeddings, "lr": recipe.embedding_rate},
    ]
    groups = [group for group in groups if group["params"]]
    if not recipe.eight_bit_optimiser:
        return torch.optim.AdamW(groups, weight_decay=0)

    with needs_extra("quantized", "An 8-bit optimiser"):
        from bitsandbytes.optim import AdamW8bit
    optimiser: torch.optim.Optimizer = AdamW8bit(groups, weight_decay=0)
    return optimiser


def _steps(units: Sequence[Any], recipe: Recipe) -> Iterator[Units]:
    """The units of each step, shuffled anew for each epoch."""
    size = recipe.units_a_step
    for epoch in range(recipe.epochs):
        order = stream(recipe.seed, "epoch", epoch).permutation(len(units))
        shuffled = [units[index] for index in order]
        for start in range(0, len(shuffled), size):
            yield shuffled[start : start + size]
