"""All that a training run needs to go on from a step, in a file that holds no pickle."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open
from safetensors.torch import save_file
from typing_extensions import TypedDict

from toolbench.core.files import replacing
from toolbench.core.types import Json
from toolbench.training.learner import Learner

STATE = "state.safetensors"


class _PlainState(TypedDict):
    """What is not a tensor, and so goes in the file's header."""

    losses: list[float]
    scaler: Json
    numbers: Json  # of the optimiser, named as its tensors are: <key>/<parameter>


@dataclass
class TrainingState:
    learner: Learner
    optimiser: torch.optim.Optimizer
    scaler: torch.amp.GradScaler
    losses: list[float] = field(default_factory=list)  # of each step so far

    @property
    def steps_done(self) -> int:
        return len(self.losses)

    def save(self, path: Path) -> None:
        tensors = {f"weight/{name}": parameter.detach() for name, parameter in self.learner.trained.items()}
        plain: _PlainState = {"losses": self.losses, "scaler": self.scaler.state_dict(), "numbers": {}}
        for name, parameter in self.learner.trained.items():
            for key, value in self.optimiser.state[parameter].items():
                if torch.is_tensor(value):
                    tensors[f"{key}/{name}"] = value
                else:
                    plain["numbers"][f"{key}/{name}"] = value

        on_cpu = {place: tensor.to("cpu", copy=True) for place, tensor in tensors.items()}
        with replacing(path) as draft:
            save_file(on_cpu, draft, {"": json.dumps(plain)})

    def restore(self, path: Path, before_step: int) -> None:
        """Take up the saved state, unless it lies beyond a checkpoint that has been deleted since."""
        if not path.exists():
            return
        with safe_open(path, "pt") as file:
            plain: _PlainState = json.loads(file.metadata()[""])
            if len(plain["losses"]) >= before_step:
                return
            tensors = {place: file.get_tensor(place) for place in file.keys()}  # noqa: SIM118 (no mapping)

        self.losses = plain["losses"]
        self.scaler.load_state_dict(plain["scaler"])
        for place, value in (tensors | plain["numbers"]).items():
            self._put(place, value)

    def _put(self, place: str, value: Any) -> None:
        key, _, name = place.partition("/")
        parameter = self.learner.trained[name]
        if key == "weight":
            parameter.data.copy_(value)
        elif key == "step":  # optimisers keep their count off the device
            self.optimiser.state[parameter][key] = value
        else:
            self.optimiser.state[parameter][key] = value.to(self.learner.device)
