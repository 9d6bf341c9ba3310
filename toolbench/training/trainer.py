"""Training a LoRA adapter, with checkpoints, so that a run that is resumed ends as if it had never stopped.

The loop is our own because that of transformers keeps its state in pickles.
"""

import json
import math
import shutil
import time
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open
from safetensors.torch import save_file

from toolbench.core.digests import digest
from toolbench.core.errors import InputError, needs_extra
from toolbench.core.files import replacing, write_json
from toolbench.core.progress import progress_bar
from toolbench.core.seeds import stream
from toolbench.core.store import Run, open_run
from toolbench.core.types import Json
from toolbench.models.local.weights import Weights
from toolbench.training import team
from toolbench.training.batches import Batch
from toolbench.training.learner import Learner, Loss
from toolbench.training.recipe import Recipe, Units, members
from toolbench.training.record import LOSSES, VALIDATION, validation_losses

_STATE = "state.safetensors"
_SAVE_SECONDS = 120.0


def next_token_loss(network: Any, batch: Batch) -> torch.Tensor:
    loss: torch.Tensor = network(**batch, use_cache=False).loss
    return loss


def train(
    weights: Weights, examples: Units, recipe: Recipe, folder: Path, loss: Loss = next_token_loss, held_out: Units = ()
) -> dict[int, Path]:
    """Train what `folder` still lacks. Gives the adapter of each checkpoint, by its step."""
    if not examples or any(not 1 <= each.first_target < len(each.tokens) for each in members(examples)):
        raise InputError(f"{folder}: there are no examples, or one has no token to learn")
    if weights.adapter:
        raise InputError(f"{weights.adapter}: is an adapter, and training starts from a whole model")
    identity = {
        "kind": "training",
        "model": weights.identity,
        "recipe": asdict(recipe),
        "examples": digest([asdict(example) for example in examples])[:16],
        "loss": getattr(loss, "identity", None),
    }
    adapters = {step: folder / f"step-{step}" for step in recipe.checkpoint_steps(len(examples))}
    if any(folder.glob("step-*")) or (folder / _STATE).exists():
        Run(folder).check(identity)
    with open_run(folder, identity, location=weights.device):
        if not all(path.is_dir() for path in adapters.values()):
            _Training(weights, recipe, folder, loss).run(examples, held_out, adapters)
        (folder / _STATE).unlink(missing_ok=True)
    return adapters


class _Training:
    def __init__(self, weights: Weights, recipe: Recipe, folder: Path, loss: Loss) -> None:
        team.enlist(weights, recipe, loss)
        self._recipe, self._folder, self._learner = recipe, folder, Learner(weights, recipe, loss)
        self._device, self._trained = self._learner.device, self._learner.trained
        self._optimiser, self._losses = _optimiser(self._trained, recipe), list[float]()
        self._scaler = torch.amp.GradScaler(self._device.type, enabled=weights.dtype == "float16")

    def run(self, examples: Units, held_out: Units, adapters: dict[int, Path]) -> None:
        steps, rates = list(_steps(examples, self._recipe)), [group["lr"] for group in self._optimiser.param_groups]
        self._restore(before=min(step for step, path in adapters.items() if not path.is_dir()))
        saved = time.monotonic()
        with progress_bar(len(steps) - len(self._losses), f"Training {self._folder.name}", "step") as bar:
            for number in range(len(self._losses), len(steps)):
                for group, rate in zip(self._optimiser.param_groups, rates, strict=True):
                    group["lr"] = rate * self._recipe.rate_factor(number, len(steps))
                seed = int(stream(self._recipe.seed, "dropout", number).integers(2**31))
                self._losses.append(self._step(steps[number], seed))
                if adapter := adapters.get(number + 1):
                    self._validate(held_out)
                    self._save_adapter(adapter)
                if adapter or time.monotonic() - saved > _SAVE_SECONDS:
                    self._save_state()
                    saved = time.monotonic()
                bar.set_postfix_str(f"loss {self._losses[-1]:.3f}", refresh=False)
                bar.update()

    def _validate(self, units: Units) -> None:
        if units:
            found = {str(len(self._losses)): self._learner.mean_loss(units)}
            write_json(self._folder / VALIDATION, validation_losses(self._folder) | found)

    def _step(self, units: Units, seed: int) -> float:
        scale = self._scaler.scale(torch.ones((), device=self._device)).item()
        if not math.isfinite(total := team.learn(self._learner, units, scale, seed)):
            raise InputError(f"{self._folder}: the loss is not finite; try a lower learning rate or float32")
        self._scaler.unscale_(self._optimiser)
        torch.nn.utils.clip_grad_norm_(self._trained.values(), 1.0)
        self._scaler.step(self._optimiser)
        self._scaler.update()
        self._optimiser.zero_grad()
        return total

    def _save_adapter(self, path: Path) -> None:
        write_json(self._folder / LOSSES, self._losses, indent=None)
        draft = path.with_name(f".{path.name}.tmp")
        self._learner.network.save_pretrained(draft, save_embedding_layers=False)
        (draft / "README.md").unlink(missing_ok=True)  # a blank model card
        shutil.rmtree(path, ignore_errors=True)
        draft.rename(path)

    def _save_state(self) -> None:
        tensors = {f"weight/{name}": value.detach() for name, value in self._trained.items()}
        plain: Json = {"losses": self._losses, "scaler": self._scaler.state_dict(), "numbers": {}}
        for name, value in self._trained.items():
            for key, part in self._optimiser.state[value].items():
                (tensors if torch.is_tensor(part) else plain["numbers"])[f"{key}/{name}"] = part
        with replacing(self._folder / _STATE) as draft:
            save_file(
                {key: value.to("cpu", copy=True) for key, value in tensors.items()}, draft, {"": json.dumps(plain)}
            )

    def _restore(self, before: int) -> None:
        """Take up the saved state, unless it lies beyond a checkpoint that has been deleted since."""
        if not (self._folder / _STATE).exists():
            return
        with safe_open(self._folder / _STATE, "pt") as file:
            plain = json.loads(file.metadata()[""])
            if len(plain["losses"]) >= before:
                return
            stored = {key: file.get_tensor(key) for key in file.keys()} | plain["numbers"]  # noqa: SIM118 (no mapping)
        self._losses = plain["losses"]
        self._scaler.load_state_dict(plain["scaler"])
        for place, part in stored.items():
            key, _, name = place.partition("/")
            if key == "weight":
                self._trained[name].data.copy_(part)
            else:
                self._optimiser.state[self._trained[name]][key] = part if key == "step" else part.to(self._device)


def _optimiser(trained: dict[str, torch.nn.Parameter], recipe: Recipe) -> torch.optim.Optimizer:
    rates = ((True, recipe.learning_rate), (False, recipe.embedding_rate))
    groups = [
        {"params": values, "lr": rate}
        for is_lora, rate in rates
        if (values := [value for name, value in trained.items() if ("lora_" in name) == is_lora])
    ]
    if not recipe.eight_bit_optimiser:
        return torch.optim.AdamW(groups, weight_decay=0)
    with needs_extra("quantized", "An 8-bit optimiser"):
        from bitsandbytes.optim import AdamW8bit
    optimiser: torch.optim.Optimizer = AdamW8bit(groups, weight_decay=0)
    return optimiser


def _steps(units: Sequence[Any], recipe: Recipe) -> Iterator[Units]:
    size = recipe.batch * recipe.accumulation
    for epoch in range(recipe.epochs):
        order = stream(recipe.seed, "epoch", epoch).permutation(len(units)).tolist()
        yield from ([units[index] for index in order[start : start + size]] for start in range(0, len(order), size))
