"""Target weights: how the picks among equivalent tools ought to be shared."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from toolbench.balance import Balancer
from toolbench.core.errors import InputError
from toolbench.core.files import read_data, validate
from toolbench.core.stats import Floats


def read_weights(path: Path, groups: Sequence[Sequence[str]]) -> dict[str, float]:
    """By tool id. `groups` holds the ids of each cluster's tools."""
    weights = validate(dict[str, float], read_data(path), path)

    unknown = set(weights).difference(*groups)
    if unknown:
        raise InputError(f"{path}: no tool has the id {min(unknown)}")

    # A Balancer refuses weights that it could not follow.
    for group in groups:
        own_weights = {tool: weights[tool] for tool in group if tool in weights}
        try:
            Balancer([list(group)], weights=own_weights)
        except InputError as error:
            raise InputError(f"{path}: {error}") from error
    return weights


def target_shares(tools: Sequence[str], weights: Mapping[str, float]) -> Floats:
    """Even, if these tools have no weights."""
    own_weights = np.array([weights.get(tool, 1.0) for tool in tools])
    return np.asarray(own_weights / own_weights.sum())
