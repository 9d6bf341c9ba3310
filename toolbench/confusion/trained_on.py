"""The file in which an adapter says which templates it was trained on, so that a test on them can warn."""

from collections.abc import Iterable
from pathlib import Path

from typing_extensions import TypedDict

from toolbench.confusion.dataset import Dataset
from toolbench.core.files import checked, read_json, write_json
from toolbench.models.base import Model, model_identity

_FILE_NAME = "trained_on.json"


class _TrainedOn(TypedDict):
    templates: list[str]


def record_templates(adapter: Path, templates: Iterable[str]) -> None:
    write_json(adapter / _FILE_NAME, {"format": 1, "templates": sorted(templates)})


def rows_trained_on(model: Model, dataset: Dataset) -> int | None:
    """How many rows have a template that the model's adapter has seen. None if the adapter does not say."""
    adapter = model_identity(model).get("adapter")
    if not adapter:
        return 0

    path = Path(adapter["name"], _FILE_NAME)
    if not path.is_file():
        return None

    record = checked(_TrainedOn, read_json(path), path)
    seen = set(record["templates"])
    return sum(row.template in seen for row in dataset.rows)
