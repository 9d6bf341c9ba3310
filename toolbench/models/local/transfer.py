"""Moving arrays to a device and back without waiting for the work that it has queued."""

from typing import Any

import torch
from numpy.typing import NDArray

from toolbench.core.stats import Floats


def to_device(values: NDArray[Any], device: torch.device) -> torch.Tensor:
    """On a CPU, the tensor shares the array's memory."""
    tensor = torch.from_numpy(values)
    if device.type == "cuda":  # a copy from memory that can be paged out waits for the GPU
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)


def to_floats(values: torch.Tensor) -> Floats:
    return values.detach().cpu().double().numpy()


class Download:
    """A result that the device may still be working on."""

    def __init__(self, values: torch.Tensor) -> None:
        self._values = values.to("cpu", non_blocking=values.is_cuda)
        self._copied = torch.cuda.current_stream(values.device).record_event() if values.is_cuda else None

    def is_ready(self) -> bool:
        return self._copied is None or self._copied.query()

    def wait(self) -> Floats:
        if self._copied is not None:
            self._copied.synchronize()
        return to_floats(self._values)
