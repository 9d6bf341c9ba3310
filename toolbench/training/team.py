"""Training on several processes, as `accelerate launch` or `torchrun` starts them.

The first process runs the command, and alone writes files and holds the optimiser. The others only compute their share
of each step's gradient. A step holds the same examples however many there are, so a run can be resumed on any number.
DistributedDataParallel does not serve, since under it every process would run the whole command.
"""

import gc
import os
from collections.abc import Callable, Mapping, Sequence
from datetime import timedelta
from typing import Any

import torch
from torch import distributed
from torch.nn import Parameter
from torch.nn.utils import parameters_to_vector

from toolbench.core.errors import Argument, InputError
from toolbench.models.base import ModelOptions
from toolbench.models.local.weights import Weights
from toolbench.training.learner import Learner, Loss
from toolbench.training.losses import ReplyLoss
from toolbench.training.orders import LEADER, LoadOrder, StepOrder, receive_order, send_order
from toolbench.training.recipe import Family, Recipe, Units, count_targets, members

_PATIENCE = timedelta(days=7)  # the others wait while the first evaluates


def take_part(command: Callable[[], int]) -> int:
    """Run `command` if this is the first process, and otherwise help it until it ends."""
    if distributed.is_initialized():  # by a command that runs this one
        return command()

    backend = "cpu:gloo,cuda:nccl" if torch.cuda.is_available() else "gloo"
    distributed.init_process_group(backend, timeout=_PATIENCE)
    if distributed.get_rank() == LEADER:
        if code := command():
            return code  # the launcher ends the others, which may be anywhere in a step
        send_order(None)
    else:
        _follow_orders()

    distributed.destroy_process_group()
    return 0


def enlist(weights: Weights, recipe: Recipe, loss: Loss) -> None:
    """Have the other processes, if there are any, load this learner too."""
    if not distributed.is_initialized():
        return
    if weights.device not in ("cpu", "cuda"):
        raise InputError(Argument("device", weights.device), ": several processes take cpu, or cuda for a GPU each")

    teaching = getattr(loss, "identity", None)
    send_order(LoadOrder(weights.identity, weights.device, recipe, teaching))


def learn(learner: Learner, units: Units, scale: float, seed: int) -> float:
    """Leave a step's gradient, times `scale`, in `learner`. Gives the step's loss."""
    if not distributed.is_initialized():
        return learner.learn(units, count_targets(units), scale, seed)

    step = StepOrder(units, scale, seed)
    send_order(step)
    return _learn_share(learner, step)


def share_of(units: Units, rank: int, size: int) -> Units:
    """Where there are too few families to go round, each is split."""
    if len(units) >= size or not isinstance(units[0], Family):
        return units[rank::size]
    parts = [members([family])[rank::size] for family in units]
    return [Family(tuple(part)) for part in parts if part]


def _follow_orders() -> None:
    learner = None
    while order := receive_order():
        if isinstance(order, LoadOrder):
            learner = None  # before the next one is loaded
            gc.collect()
            learner = _load_learner(order)
        elif learner:
            _learn_share(learner, order)


def _learn_share(learner: Learner, step: StepOrder) -> float:
    parameters = list(learner.trained.values())
    _take_leaders_weights(parameters)
    for parameter in parameters:
        parameter.grad = torch.zeros_like(parameter)  # a process may get no example

    rank = distributed.get_rank()
    share = share_of(step.units, rank, distributed.get_world_size())
    loss = learner.learn(share, count_targets(step.units), step.scale, step.seed + rank)
    return _sum_at_leader(parameters, loss)


def _take_leaders_weights(parameters: Sequence[Parameter]) -> None:
    weights = parameters_to_vector(parameters).detach()
    distributed.broadcast(weights, LEADER)
    for parameter, part in zip(parameters, _shaped_like(parameters, weights), strict=True):
        parameter.data.copy_(part)


def _sum_at_leader(parameters: Sequence[Parameter], loss: float) -> float:
    """Add up every process's gradients and loss, in one message."""
    gradients = [parameter.grad.flatten() for parameter in parameters if parameter.grad is not None]
    sums = torch.cat([*gradients, gradients[0].new_tensor([loss])])
    distributed.reduce(sums, LEADER)

    for parameter, gradient in zip(parameters, _shaped_like(parameters, sums[:-1]), strict=True):
        parameter.grad = gradient
    return float(sums[-1])


def _shaped_like(parameters: Sequence[Parameter], vector: torch.Tensor) -> list[torch.Tensor]:
    parts = vector.split([parameter.numel() for parameter in parameters])
    return [part.view_as(parameter) for part, parameter in zip(parts, parameters, strict=True)]


def _load_learner(order: LoadOrder) -> Learner:
    device = order.device
    if device == "cuda":
        device = f"cuda:{os.environ['LOCAL_RANK']}"
        torch.cuda.set_device(device)

    student = _find_weights(order.student, device)
    if teaching := order.teaching:
        teacher = _find_weights(teaching["teacher"], device)
        loss = ReplyLoss(student, teacher, teaching["alpha"], teaching["temperature"])
    else:
        loss = ReplyLoss(student, teacher=None, alpha=1, temperature=1)
    return Learner(student, order.recipe, loss)


def _find_weights(identity: Mapping[str, Any], device: str) -> Weights:
    options = ModelOptions(device=device, dtype=identity["dtype"], four_bit=identity["four_bit"])
    weights = Weights(identity["name"], options)
    if weights.identity != identity:
        raise RuntimeError(f"{identity['name']}: this process has other weights under that name")
    return weights
