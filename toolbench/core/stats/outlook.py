"""What a larger run would be likely to show."""

from dataclasses import replace

import numpy as np

from toolbench.core.stats.estimates import Floats
from toolbench.core.stats.inversion import likely_scale
from toolbench.core.stats.noise import Folded, NoisyGaps, weighted
from toolbench.core.stats.shares import Groups, Shares


def likely_truth(groups: Groups) -> Groups:
    """The same splits with their gaps shrunk by what noise has added. Each needs two units or more."""
    scale = likely_scale(NoisyGaps.of(weighted(groups)))
    return [[replace(shares, values=shares.values - (1 - scale) * shares.gaps) for shares in group] for group in groups]


def drawn_singly(values: Floats, picks: int) -> Shares:
    """True shares, with the errors of so many picks that each come from a unit of their own."""
    deviations = np.eye(len(values)) - values
    errors = deviations * np.sqrt(values / picks)[:, None]  # a row for all the picks of one share
    return Shares(values, errors, picks)


def as_measured(truth: Groups, growth: float = 1.0) -> Groups:
    """What a run `growth` times as large would measure, if every gap came out at its mean size."""
    return [[_as_measured(shares, growth) for shares in group] for group in truth]


def _as_measured(truth: Shares, growth: float) -> Shares:
    errors = truth.errors / np.sqrt(growth)
    spreads = np.sqrt((errors**2).sum(axis=0))
    ratios = np.divide(np.abs(truth.gaps), spreads, out=np.zeros_like(spreads), where=spreads > 0)
    lifts = spreads * Folded.at(ratios).lift
    return replace(truth, values=truth.values + truth.signs * lifts, errors=errors, units=round(truth.units * growth))
