"""How many samples it takes to know the shares that exact choice computes."""

from collections.abc import Sequence
from itertools import count

import numpy as np

from toolbench.core.types import Trial


def samples_needed(trials: Sequence[Trial], within: float = 0.01, runs: int = 2000) -> int:
    """Samples, in whole passes over the trials, until 95% of simulated runs have every tool's share this close."""
    exact = np.array([_chances(trial) for trial in trials])
    true_shares = exact.sum(axis=0) / exact.sum()
    with_other_names = np.pad(exact, ((0, 0), (0, 1)))  # numpy gives the last whatever is left
    rng = np.random.default_rng(0)

    def is_enough(passes: int) -> bool:
        picks = rng.multinomial(passes, with_other_names, size=(runs, len(trials)))[:, :, :-1].sum(axis=1)
        shares = picks / picks.sum(axis=1, keepdims=True)
        worst_errors = np.abs(shares - true_shares).max(axis=1)
        return bool(np.quantile(worst_errors, 0.95) <= within)

    passes = next(filter(is_enough, count(1)))
    return passes * len(trials)


def _chances(trial: Trial) -> list[float]:
    """In the order of the tools' ids."""
    probabilities = trial.replies[0].probabilities or {}
    return [probabilities[tool] for tool in sorted(probabilities)]
