"""What must stay the same for a confusion run to be resumed."""

from typing import Literal

from typing_extensions import TypedDict

from toolbench.confusion.dataset import Dataset
from toolbench.core.digests import digest
from toolbench.models.base import Model, ModelIdentity, model_identity


class DatasetIdentity(TypedDict):
    rows: int
    content: str  # a digest of what the model is shown, and of the right answers


class ConfusionIdentity(TypedDict):
    kind: Literal["confusion"]
    model: ModelIdentity
    dataset: DatasetIdentity


def identity_of(model: Model, whole: Dataset) -> ConfusionIdentity:
    """`whole` is the dataset before any split or limit, so that a run can be extended."""
    descriptions = {name: tool.description for name, tool in whole.tools.items()}
    row_ids = [row.id for row in whole.rows]
    questions = [(row.query, row.tool, row.candidates) for row in whole.rows]
    content = digest([descriptions, row_ids], questions)[:16]

    return {
        "kind": "confusion",
        "model": model_identity(model),
        "dataset": {"rows": len(whole.rows), "content": content},
    }
