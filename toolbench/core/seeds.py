"""Digests and random streams that are the same in every process."""

import hashlib
import json

import numpy as np


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


def stream(*parts: object) -> np.random.Generator:
    """A generator of its own for each purpose, so that no draw depends on what else was drawn."""
    return np.random.default_rng(int(digest(*parts)[:32], 16))
