"""How a cluster's picks are shared among tools and positions: as counted, and with each held apart from the other."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from toolbench.bias.tally import Picks, Tally
from toolbench.core.stats import Floats, Shares, resample

_FEWEST_MOVED = 20  # trials; with fewer out of the usual order, the fit would rest on them and look certain


@dataclass(frozen=True)
class PickShares:
    tool: Shares
    position: Shares


@dataclass(frozen=True)
class Fitted:
    tally: Tally
    plain: PickShares | None = None  # None without picks
    joint: PickShares | None = None  # None also when the orders cannot tell tool from position


def fit_together(tallies: Sequence[Tally]) -> list[Fitted]:
    """Tallies of one cluster, with errors from the same draws of its queries, so that they can be combined."""
    queries = sorted({query for tally in tallies for query in tally.queries})
    return [
        Fitted(tally, *_fit(picks, tally.id)) if (picks := tally.picks(queries)) else Fitted(tally) for tally in tallies
    ]


def _fit(picks: Picks, seed: str) -> tuple[PickShares, PickShares | None]:
    """The plain shares, and those of the joint fit.

    The joint fit is least squares on: chance of a pick = 1/K + the tool's effect + the position's effect.
    When every tool stood in every position equally often, it gives the plain shares.
    """
    size = picks.order.shape[1]
    # Under exact choice, a trial counts as far as its pick stays among the cluster's tools.
    mass = picks.weight.sum(axis=1)
    trials, query_mass = mass.sum(), np.bincount(picks.query, mass, picks.queries)
    gaps = picks.weight - mass[:, None] / size
    totals = picks.by_query(gaps)
    plain = totals.sum(axis=0) / trials
    values, influence = [plain], [(totals - np.outer(query_mass, plain)) / trials]

    stood = np.stack([np.bincount(column, mass, minlength=size) for column in picks.order.T], axis=1)
    imbalance = stood / trials - 1 / size
    if separable := 1 - np.linalg.norm(imbalance, 2) > min(_FEWEST_MOVED / len(mass), 0.25):
        inverse = np.linalg.inv(np.block([[np.eye(size), imbalance], [imbalance.T, np.eye(size)]]))
        effects = inverse @ plain
        residuals = gaps - mass[:, None] * (effects[picks.order] + effects[size:])
        values.append(effects)
        influence.append(picks.by_query(residuals) @ inverse / trials)

    # Kish's effective number of queries, for when a few of them hold most of that mass.
    typical = query_mass / np.maximum(np.bincount(picks.query, minlength=picks.queries), 1)
    units = round(typical.sum() ** 2 / (typical**2).sum())
    shares, errors = np.concatenate(values) + 1 / size, resample(np.hstack(influence), seed)

    def part(number: int) -> Shares:
        columns = slice(number * size, (number + 1) * size)
        return Shares(_tidy(shares[columns]), errors[:, columns], units)

    return PickShares(part(0), part(1)), PickShares(part(2), part(3)) if separable else None


def _tidy(values: Floats) -> Floats:
    return np.round(values, 14) + 0.0  # no -1e-17 for a tool that was never picked
