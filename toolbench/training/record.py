"""The losses that a training run keeps. Reading them needs no torch."""

from pathlib import Path

from toolbench.core.files import read_json

LOSSES = "losses.json"
VALIDATION = "validation.json"


def losses(folder: Path) -> list[float]:
    """The training loss of each step so far."""
    return list(read_json(folder / LOSSES))


def validation_losses(folder: Path) -> dict[str, float]:
    """By the step of each checkpoint."""
    path = folder / VALIDATION
    return dict(read_json(path)) if path.exists() else {}
