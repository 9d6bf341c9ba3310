"""Training on several processes, as `accelerate launch` or `torchrun` starts them.

The first process runs the command, and alone writes files and holds the optimiser. The others only compute their share
of each step's gradient. A step holds the same examples however many there are, so a run can be resumed on any number.
"""

import gc
import json
import os
from collections.abc import Callable
from dataclasses import asdict
from datetime import timedelta
from typing import Any

import torch
from torch import distributed
from torch.nn.utils import parameters_to_vector

from toolbench.core.errors import InputError
from toolbench.core.types import Json
from toolbench.models.base import ModelOptions
from toolbench.models.local.weights import Weights
from toolbench.training.learner import Learner, Loss
from toolbench.training.losses import ReplyLoss
from toolbench.training.recipe import Example, Family, Recipe, Units, members, targets

_PATIENCE = timedelta(days=7)  # the others wait while the first evaluates


def take_part(command: Callable[[], int]) -> int:
    """Run `command` if this is the first process, and otherwise help it until it ends."""
    if distributed.is_initialized():  # by a command that runs this one
        return command()
    distributed.init_process_group("cpu:gloo,cuda:nccl" if torch.cuda.is_available() else "gloo", timeout=_PATIENCE)
    if distributed.get_rank():
        _help()
    elif code := command():
        return code  # the launcher ends the others, which may be anywhere in a step
    else:
        _tell(None)
    distributed.destroy_process_group()
    return 0


def enlist(weights: Weights, recipe: Recipe, loss: Loss) -> None:
    """Have the other processes, if there are any, load this learner too."""
    if distributed.is_initialized():
        if weights.device not in ("cpu", "cuda"):
            raise InputError(f"--device {weights.device}: several processes take cpu, or cuda for a GPU each")
        teaching = getattr(loss, "identity", None)
        _tell({"student": weights.identity, "device": weights.device, "recipe": asdict(recipe), "teaching": teaching})


def learn(learner: Learner, units: Units, scale: float, seed: int) -> float:
    """Leave a step's gradient, times `scale`, in `learner`. Gives the step's loss."""
    if not distributed.is_initialized():
        return learner.learn(units, targets(units), scale, seed)
    _tell({"units": [asdict(unit) for unit in units], "scale": scale, "seed": seed})
    return _learn_share(learner, units, scale, seed)


def share_of(units: Units, rank: int, size: int) -> Units:
    """Where there are too few families to go round, each is split."""
    if len(units) >= size or not isinstance(units[0], Family):
        return units[rank::size]
    return [Family(tuple(part)) for unit in units if (part := members([unit])[rank::size])]


def _learn_share(learner: Learner, units: Units, scale: float, seed: int) -> float:
    rank, values = distributed.get_rank(), list(learner.trained.values())
    sizes = [value.numel() for value in values]
    weights = parameters_to_vector(values).detach()
    distributed.broadcast(weights, 0)
    for value, part in zip(values, weights.split(sizes), strict=True):
        value.data.copy_(part.view_as(value))
        value.grad = torch.zeros_like(value)
    loss = learner.learn(share_of(units, rank, distributed.get_world_size()), targets(units), scale, seed + rank)
    sums = torch.cat([*(v.grad.flatten() for v in values if v.grad is not None), weights.new_tensor([loss])])
    distributed.reduce(sums, 0)
    for value, part in zip(values, sums[:-1].split(sizes), strict=True):
        value.grad = part.view_as(value)
    return float(sums[-1])


def _help() -> None:
    learner = None
    while order := _tell(None):
        if "recipe" in order:
            learner = None  # before the next one is loaded
            gc.collect()
            learner = _learner(order)
        elif learner:
            _learn_share(learner, list(map(_unit, order["units"])), order["scale"], order["seed"])


def _learner(order: Json) -> Learner:
    if (device := order["device"]) == "cuda":
        torch.cuda.set_device(device := f"cuda:{os.environ['LOCAL_RANK']}")

    def weights(identity: Json) -> Weights:
        options = ModelOptions(device=device, dtype=identity["dtype"], four_bit=identity["four_bit"])
        if (found := Weights(identity["name"], options)).identity != identity:
            raise RuntimeError(f"{identity['name']}: this process has other weights under that name")
        return found

    student, teaching = weights(order["student"]), order["teaching"] or {"teacher": None, "alpha": 1, "temperature": 1}
    teacher = teaching["teacher"] and weights(teaching["teacher"])
    loss = ReplyLoss(student, teacher, teaching["alpha"], teaching["temperature"])
    return Learner(student, Recipe(**order["recipe"]), loss)


def _unit(record: Json) -> Any:
    if "members" in record:
        return Family(tuple(map(_unit, record["members"])))
    return Example(tuple(record["tokens"]), record["first_target"])


def _tell(order: Json | None) -> Json | None:
    """Gives the first process's `order` to all. It goes as JSON, where torch's own way would be a pickle."""
    data = torch.frombuffer(bytearray(json.dumps(order).encode()), dtype=torch.uint8)
    distributed.broadcast(length := torch.tensor(len(data)), 0)
    data = torch.empty(int(length), dtype=torch.uint8) if distributed.get_rank() else data
    distributed.broadcast(data, 0)
    heard: Json | None = json.loads(data.numpy().tobytes())
    return heard
