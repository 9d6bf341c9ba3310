"""How far bfloat16 moves the numbers of float32, and what it saves: python -m benchmarks.precision [MODEL]"""

import time
from collections.abc import Sequence
from itertools import chain

import cyclopts
import numpy as np
import torch

from toolbench.bias import Design
from toolbench.core.stats import Floats
from toolbench.core.types import Case, Reply
from toolbench.models import ModelOptions
from toolbench.models.base import DEFAULT_MODEL, Dtype
from toolbench.models.local.model import LocalModel


def loaded(source: str, dtype: Dtype, only_products: bool) -> LocalModel:
    """With `only_products`, the layers' products are in bfloat16, and all between them stays as it is."""
    model = LocalModel(source.removeprefix("hf:"), ModelOptions(dtype=dtype, device="cpu"))
    model.open()
    for layer in model.weights.network.get_decoder().modules():
        if only_products and isinstance(layer, torch.nn.Linear):
            vars(layer).pop("_forwards", None)
            vars(layer)["product_dtype"] = torch.bfloat16
    return model


def probabilities(model: LocalModel, cases: Sequence[Case]) -> Floats:
    """A row for each case, in the order of its tools' ids."""
    rows = {}
    for case, reply in model.replies(cases, 1):
        assert isinstance(reply, Reply), reply
        rows[case.key] = [chance for _, chance in sorted((reply.probabilities or {}).items())]
    return np.array([rows[case.key] for case in cases])


def main(model: str = DEFAULT_MODEL, clusters: int = 2, queries: int = 10) -> None:
    design = Design()
    groups = [cluster.id for cluster in design.benchmark.clusters[:clusters]]
    cases = [case for group in groups for case in chain(*design.rounds(queries)) if case.group == group]

    def shares(rows: Floats) -> Floats:
        picks = rows.reshape(clusters, -1, rows.shape[1]).sum(axis=1)
        return np.asarray(picks / picks.sum(axis=1, keepdims=True))

    ways: dict[str, tuple[Dtype, bool]] = {
        "float32": ("float32", False),
        "bfloat16": ("bfloat16", False),
        "bfloat16 products alone": ("float32", True),
    }
    found = {}
    for label, way in ways.items():
        with loaded(model, *way) as local:
            start = time.process_time()
            found[label] = probabilities(local, cases)
            seconds = time.process_time() - start

        by_trial = np.abs(found[label] - found["float32"]).max(axis=1)
        by_cluster = np.abs(shares(found[label]) - shares(found["float32"])).max()
        print(
            f"{label}: {len(cases)} trials in {seconds:.1f} s of CPU; a trial's furthest tool moves by "
            f"{by_trial.mean():.3f} on average and {by_trial.max():.3f} at most, and a share by {by_cluster:.3f}",
            flush=True,
        )


if __name__ == "__main__":
    cyclopts.run(main)
