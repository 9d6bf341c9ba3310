"""A network with a LoRA adapter, and its loss on some examples."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch
from peft import LoraConfig, get_peft_model, prepare_model_for_kbit_training

from toolbench.models.local.kernels import use_onednn
from toolbench.models.local.packed import can_pack, reach
from toolbench.models.local.weights import Weights
from toolbench.training.batches import Batch, packed, padded
from toolbench.training.recipe import Family, Recipe, Units, members, targets

# A network and a batch, to the mean over its target tokens. One with a teacher also has `identity` and `can_pack`.
Loss = Callable[[Any, Batch], torch.Tensor]


class Learner:
    def __init__(self, weights: Weights, recipe: Recipe, loss: Loss) -> None:
        self.device, self._dtype = torch.device(weights.device), getattr(torch, weights.dtype)
        self._batch, self._loss = recipe.batch, loss
        base = weights.load()
        self._can_pack = can_pack(base) and getattr(loss, "can_pack", True)
        self._reach = reach(base.config.get_text_config())
        if Path(weights.source).is_dir():  # so that the adapter finds its base from any folder
            base.name_or_path = str(Path(weights.source).resolve())
        torch.manual_seed(recipe.seed)
        self.network = _with_adapter(base, recipe).train()
        use_onednn(self.network)
        self.trained = {name: value for name, value in self.network.named_parameters() if value.requires_grad}

    def learn(self, units: Units, all_targets: int, scale: float, seed: int) -> float:
        """Add the gradient of these units' part of a step's loss, times `scale`. Gives that part."""
        torch.manual_seed(seed)
        total = 0.0
        for value in self._parts(units, all_targets):
            (value * scale).backward()
            total += value.item()
        return total

    def mean_loss(self, units: Units) -> float:
        self.network.eval()
        with torch.no_grad():
            total = sum(value.item() for value in self._parts(units, targets(units)))
        self.network.train()
        return total

    def _parts(self, units: Units, all_targets: int) -> Iterator[torch.Tensor]:
        """Each batch's part of the mean loss over all target tokens."""
        for start in range(0, len(units), self._batch):
            part = units[start : start + self._batch]
            fits = self._can_pack and all(len(each.tokens) <= self._reach for each in members(part))
            if fits and len(part) == 1 and isinstance(family := part[0], Family):
                batch = packed(family, self._dtype)
            else:
                batch = padded(members(part))
            with torch.autocast(self.device.type, self._dtype, enabled=self._dtype != torch.float32):
                value = self._loss(self.network, {name: each.to(self.device) for name, each in batch.items()})
            yield value * targets(part) / all_targets


def _with_adapter(network: Any, recipe: Recipe) -> Any:
    if getattr(network, "is_quantized", False):
        network = prepare_model_for_kbit_training(network)
    elif network.device.type == "cuda":
        network.activation_checkpointing_enable({"use_reentrant": False})
    ends = (network.get_input_embeddings(), network.get_output_embeddings()) if recipe.embedding_rate else ()
    config = LoraConfig(
        task_type="CAUSAL_LM",
        r=recipe.rank,
        lora_alpha=recipe.alpha,  # type: ignore[arg-type]
        lora_dropout=recipe.dropout,
        use_rslora=recipe.rank_stabilised,
        target_modules=recipe.modules if isinstance(recipe.modules, str) else list(recipe.modules),
        modules_to_save=[name for name, module in network.named_modules() if module in ends] or None,
    )
    adapted = get_peft_model(network, config)
    for value in (value for value in adapted.parameters() if value.requires_grad):
        value.data = value.data.float()  # half precision would round small updates away
    return adapted
