"""Sending a report's figures to Weights & Biases. No query or reply is sent."""

from collections.abc import Iterator, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

from toolbench.core.errors import InputError, needs_extra
from toolbench.core.types import Json


class Tracker:
    def __init__(self, project: str) -> None:
        with needs_extra("wandb", "--wandb"):
            self._wandb: Any = import_module("wandb")
        self._project = project

    def log(self, name: str, report: Json, folder: Path, losses: Sequence[float] = ()) -> None:
        try:
            with self._wandb.init(project=self._project, name=name, dir=folder, config=report["model"]) as run:
                for loss in losses:
                    run.log({"loss": loss})
                run.log(dict(_figures(report)))
        except self._wandb.Error as error:
            raise InputError(f"--wandb: the report is saved, but was not sent: {error}") from error


def _figures(report: Json, prefix: str = "") -> Iterator[tuple[str, float]]:
    """The value of every estimate, under its path."""
    for key, value in report.items():
        if isinstance(value, dict):
            yield from [(prefix + key, value["value"])] if "low" in value else _figures(value, f"{prefix}{key}/")
