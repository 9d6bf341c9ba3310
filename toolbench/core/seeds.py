"""Random streams that are the same in every process."""

import numpy as np

from toolbench.core.digests import digest


def stream(*parts: object) -> np.random.Generator:
    """A generator of its own for each purpose, so that no draw depends on what else was drawn."""
    return np.random.default_rng(int(digest(*parts)[:32], 16))
