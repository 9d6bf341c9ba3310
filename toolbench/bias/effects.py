"""How a cluster's picks are shared among tools and positions: as counted, and with each held apart from the other."""

from dataclasses import dataclass

import numpy as np

from toolbench.bias.tally import Picks
from toolbench.core.stats import Floats, Shares, resample


@dataclass(frozen=True)
class Split:
    tool: Shares
    position: Shares


def fit(picks: Picks, rng: np.random.Generator) -> tuple[Split, Split | None]:
    """The plain shares, and those of the joint fit. The latter is None when the orders cannot tell the two apart.

    The joint fit is least squares on: chance of a pick = 1/K + the tool's effect + the position's effect.
    When every tool stood in every position equally often, it gives the plain shares.
    """
    size = picks.order.shape[1]
    # Under exact choice, a trial counts as far as its pick stays among the cluster's tools.
    mass = picks.weight.sum(axis=1)
    trials, query_mass = mass.sum(), np.bincount(picks.query, mass)
    gaps = picks.weight - mass[:, None] / size
    totals = picks.by_query(gaps)
    plain = totals.sum(axis=0) / trials
    values, influence = [plain], [(totals - np.outer(query_mass, plain)) / trials]

    stood = np.stack([np.bincount(column, mass, minlength=size) for column in picks.order.T], axis=1)
    imbalance = stood / trials - 1 / size
    if separable := np.linalg.norm(imbalance, 2) < 1 - 1e-9:
        inverse = np.linalg.inv(np.block([[np.eye(size), imbalance], [imbalance.T, np.eye(size)]]))
        effects = inverse @ plain
        residuals = gaps - mass[:, None] * (effects[picks.order] + effects[size:])
        values.append(effects)
        influence.append(picks.by_query(residuals) @ inverse / trials)

    # Kish's effective number of queries, for when a few of them hold most of that mass.
    typical = query_mass / np.bincount(picks.query)
    units = round(typical.sum() ** 2 / (typical**2).sum())
    shares, errors = np.concatenate(values) + 1 / size, resample(np.hstack(influence), rng)

    def part(number: int) -> Shares:
        columns = slice(number * size, (number + 1) * size)
        return Shares(_tidy(shares[columns]), errors[:, columns], units)

    return Split(part(0), part(1)), Split(part(2), part(3)) if separable else None


def _tidy(values: Floats) -> Floats:
    return np.round(values, 14) + 0.0  # no -1e-17 for a tool that was never picked
