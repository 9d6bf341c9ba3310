"""A network with a LoRA adapter, and its loss on some examples."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch
from peft import LoraConfig, get_peft_model, prepare_model_for_kbit_training

from toolbench.models.local.kernels import use_onednn
from toolbench.models.local.memory import keep_freed_memory
from toolbench.models.local.packed import can_pack, reach
from toolbench.models.local.weights import Weights
from toolbench.training.batches import Batch, packed, padded
from toolbench.training.recipe import Family, Recipe, Units, UpperRecipe, count_targets, members

Loss = Callable[[Any, Batch], torch.Tensor]
"""A network and a batch, to the mean over its targets. It may also have an `identity`, `can_pack` and `lay_out`."""


class Learner:
    def __init__(self, weights: Weights, recipe: Recipe, loss: Loss) -> None:
        self.device = torch.device(weights.device)
        self._dtype = getattr(torch, weights.dtype)
        self._batch_size = recipe.batch
        self._loss = loss

        base = weights.load()
        self._can_pack = can_pack(base) and getattr(loss, "can_pack", True)
        self._reach = reach(base.config.get_text_config())
        if Path(weights.source).is_dir():  # so that the adapter finds its base from any folder
            base.name_or_path = str(Path(weights.source).resolve())

        torch.manual_seed(recipe.seed)
        self.network = _with_adapter(base, recipe).train()
        use_onednn(self.network)
        if self.device.type == "cpu":
            keep_freed_memory()
        self.trained = {name: value for name, value in self.network.named_parameters() if value.requires_grad}

    def learn(self, units: Units, all_targets: int, scale: float, seed: int) -> float:
        """Add the gradient of these units' part of a step's loss, times `scale`. Gives that part."""
        torch.manual_seed(seed)
        total = 0.0
        for loss in self._batch_losses(units, all_targets):
            (loss * scale).backward()
            total += loss.item()
        return total

    def mean_loss(self, units: Units) -> float:
        self.network.eval()
        with torch.no_grad():
            losses = self._batch_losses(units, count_targets(units))
            total = sum(loss.item() for loss in losses)
        self.network.train()
        return total

    def _batch_losses(self, units: Units, all_targets: int) -> Iterator[torch.Tensor]:
        """Each batch's part of the mean loss over all target tokens."""
        is_half_precision = self._dtype != torch.float32
        for start in range(0, len(units), self._batch_size):
            part = units[start : start + self._batch_size]
            batch = {name: tensor.to(self.device) for name, tensor in self._batch_of(part).items()}
            with torch.autocast(self.device.type, self._dtype, enabled=is_half_precision):
                loss = self._loss(self.network, batch)
            yield loss * count_targets(part) / all_targets

    def _batch_of(self, units: Units) -> Batch:
        first = units[0]
        examples = members(units)
        fits = self._can_pack and all(len(example.tokens) <= self._reach for example in examples)
        if lay_out := getattr(self._loss, "lay_out", None):
            batch: Batch = lay_out(examples, fits, self._dtype)
            return batch
        if fits and len(units) == 1 and isinstance(first, Family):
            return packed(first, self._dtype)
        return padded(examples)


def _with_adapter(network: Any, recipe: Recipe) -> Any:
    if getattr(network, "is_quantized", False):
        network = prepare_model_for_kbit_training(network)
    elif network.device.type == "cuda":
        network.activation_checkpointing_enable({"use_reentrant": False})

    config = LoraConfig(
        task_type="CAUSAL_LM",
        r=recipe.rank,
        lora_alpha=recipe.alpha,  # type: ignore[arg-type]
        lora_dropout=recipe.dropout,
        use_rslora=recipe.rank_stabilised,
        target_modules=recipe.modules if isinstance(recipe.modules, str) else list(recipe.modules),
        exclude_modules=_lower_layers(network, recipe.frozen) if isinstance(recipe, UpperRecipe) else None,
        modules_to_save=_embedding_layers(network) if recipe.embedding_rate else None,
    )
    adapted = get_peft_model(network, config)

    for parameter in adapted.parameters():
        if parameter.requires_grad:
            parameter.data = parameter.data.float()  # half precision would round small updates away
    return adapted


def _lower_layers(network: Any, share: float) -> str | None:
    """A pattern for the names of their modules, in which the first number is the layer's."""
    layers = int(share * network.config.get_text_config().num_hidden_layers)
    numbers = "|".join(map(str, range(layers)))
    return rf"\D*\.({numbers})\..*" if layers else None


def _embedding_layers(network: Any) -> list[str]:
    """The names of the input and output layers."""
    layers = (network.get_input_embeddings(), network.get_output_embeddings())
    return [name for name, module in network.named_modules() if module in layers]
