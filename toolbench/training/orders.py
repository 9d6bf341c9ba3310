"""What the first process of a team tells the others. It goes as JSON, where torch's own way would be a pickle."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import torch
from pydantic import TypeAdapter
from torch import distributed

from toolbench.training.losses import Teaching
from toolbench.training.recipe import Recipe, Units

LEADER = 0  # the rank of the first process


@dataclass(frozen=True)
class LoadOrder:
    student: Mapping[str, Any]  # the identity of its weights
    device: str
    recipe: Recipe
    teaching: Teaching | None


@dataclass(frozen=True)
class StepOrder:
    units: Units
    scale: float
    seed: int


Order = LoadOrder | StepOrder

_WIRE = TypeAdapter[Order | None](Order | None)


def send_order(order: Order | None) -> None:
    """None dismisses the others."""
    data = torch.frombuffer(bytearray(_WIRE.dump_json(order)), dtype=torch.uint8)
    distributed.broadcast(torch.tensor(len(data)), LEADER)
    distributed.broadcast(data, LEADER)


def receive_order() -> Order | None:
    length = torch.tensor(0)
    distributed.broadcast(length, LEADER)

    data = torch.empty(int(length), dtype=torch.uint8)
    distributed.broadcast(data, LEADER)
    return _WIRE.validate_json(data.numpy().tobytes())
