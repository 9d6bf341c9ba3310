"""Sending a report's figures to Weights & Biases. No query or reply is sent."""

from collections.abc import Mapping, Sequence
from importlib import import_module
from pathlib import Path

from toolbench.core.errors import Argument, InputError, needs_extra

_SETTING = Argument("wandb")


class Tracker:
    def __init__(self, project: str) -> None:
        with needs_extra("wandb", _SETTING):
            self._wandb = import_module("wandb")
        self._project = project

    def log(self, name: str, report: Mapping[str, object], folder: Path, losses: Sequence[float] = ()) -> None:
        try:
            with self._wandb.init(project=self._project, name=name, dir=folder, config=report["model"]) as run:
                for loss in losses:
                    run.log({"loss": loss})
                run.log(_figures(report))
        except self._wandb.Error as error:
            raise InputError(_SETTING, f": the report is saved, but was not sent: {error}") from error


def _figures(report: Mapping[str, object], prefix: str = "") -> dict[str, float]:
    """The value of every estimate, under its path."""
    figures = {}
    for key, part in report.items():
        if not isinstance(part, dict):
            continue
        if "low" in part:
            figures[prefix + key] = part["value"]
        else:
            figures |= _figures(part, f"{prefix}{key}/")
    return figures
