"""How a cluster's picks are shared among tools and positions: as counted, and with each held apart from the other.

Each estimate here is one vector: the K tools' gaps from an even share, and then the K positions' gaps.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from toolbench.bias.planned_orders import PlannedOrders
from toolbench.bias.tally import Picks, Tally
from toolbench.core.stats import Floats, Shares, mean_shares, unit_errors

_FEWEST_MOVED = 20  # trials; with fewer out of the usual order, the fit would rest on them and look certain
_AMPLE_MOVED = 0.25  # a share of the trials that is enough, however few they are
_DIGITS = 14


@dataclass(frozen=True)
class PickShares:
    """One cluster's picks, split in both ways."""

    tool: Shares
    position: Shares


@dataclass(frozen=True)
class Fitted:
    tally: Tally
    plain: PickShares | None = None  # None without picks
    joint: PickShares | None = None  # None also when the orders cannot tell tool from position
    unread_sway: float = 0.0  # how far the replies that were not read could move a joint effect


@dataclass(frozen=True)
class _Gaps:
    values: Floats
    influence: Floats  # queries × values: how far each query moves them
    moved: float = 1.0  # how much the order varied, up to 1


def fit_together(tallies: Sequence[Tally]) -> list[Fitted]:
    """Tallies of one cluster, with errors from the same queries, so that they can be combined."""
    queries = sorted({query for tally in tallies for query in tally.queries})
    return [_fit(tally, queries) for tally in tallies]


def plain_splits(repeats: Iterable[Fitted]) -> list[PickShares]:
    """Of the repeats that have picks."""
    return [repeat.plain for repeat in repeats if repeat.plain]


def mean_split(repeats: Sequence[PickShares]) -> PickShares:
    return PickShares(
        tool=mean_shares([split.tool for split in repeats]),
        position=mean_shares([split.position for split in repeats]),
    )


def _fit(tally: Tally, queries: Sequence[str]) -> Fitted:
    picks = tally.picks(queries)
    if not picks:
        return Fitted(tally)

    planned = PlannedOrders.of(picks)
    plain = _plain_gaps(picks, planned)
    joint = _joint_gaps(picks, plain.values, planned)
    plain_shares = _as_shares(plain, picks, seed=tally.id)
    if not joint:
        return Fitted(tally, plain_shares)

    # The fit rests on the trials whose order varied, and the unread ones might all be such.
    sway = tally.unread / (tally.unread + joint.moved * float(picks.mass.sum()))
    return Fitted(tally, plain_shares, _as_shares(joint, picks, seed=tally.id), sway)


def _plain_gaps(picks: Picks, planned: PlannedOrders | None) -> _Gaps:
    trials = picks.mass.sum()
    totals = np.asarray(sum(part.by_query(part.gaps) for part in picks.parts()))
    values = totals.sum(axis=0) / trials
    residuals = totals - np.outer(picks.query_mass, values)
    if planned:
        residuals = planned.noise_in(residuals)
    return _Gaps(values, residuals / trials)


def _joint_gaps(picks: Picks, plain: Floats, planned: PlannedOrders | None) -> _Gaps | None:
    """Least squares on: chance of a pick = 1/K + the tool's effect + the position's effect.

    When every tool stood in every position equally often, it gives the plain gaps. None if the order varied too little.
    """
    size = picks.size
    trials = picks.mass.sum()
    tools_by_position = [np.bincount(column, picks.mass, minlength=size) for column in picks.order.T]
    imbalance = np.stack(tools_by_position, axis=1) / trials - 1 / size

    moved = 1 - np.linalg.norm(imbalance, 2)  # 0 if the order never varied, and 1 if it was balanced
    enough = min(_FEWEST_MOVED / len(picks.mass), _AMPLE_MOVED)
    if moved <= enough:
        return None

    identity = np.eye(size)
    normal_matrix = np.block([[identity, imbalance], [imbalance.T, identity]])
    inverse = np.linalg.inv(normal_matrix)
    effects = inverse @ plain

    residuals = np.asarray(sum(_residuals_by_query(part, effects) for part in picks.parts()))
    if planned:
        residuals = planned.noise_in(residuals)
    influence = residuals @ inverse / trials
    return _Gaps(effects, influence, float(moved))


def _residuals_by_query(picks: Picks, effects: Floats) -> Floats:
    predicted = effects[picks.order] + effects[picks.size :]
    return picks.by_query(picks.gaps - picks.mass[:, None] * predicted)


def _as_shares(gaps: _Gaps, picks: Picks, seed: str) -> PickShares:
    size = picks.size
    units = _effective_queries(picks)
    shares = _tidy(gaps.values + 1 / size)
    errors = unit_errors(gaps.influence)
    return PickShares(
        tool=Shares(shares[:size], errors[:, :size], units, seed=seed),
        position=Shares(shares[size:], errors[:, size:], units, seed=seed),
    )


def _effective_queries(picks: Picks) -> int:
    """Kish's effective number, which is lower than the count when a few queries hold most of the mass."""
    trials_of_query = np.bincount(picks.query, minlength=picks.queries)
    weights = picks.query_mass / np.maximum(trials_of_query, 1)
    return round(float(weights.sum() ** 2 / (weights**2).sum()))


def _tidy(values: Floats) -> Floats:
    """A tool that was never picked gets 0, and not -1e-17 or -0."""
    return np.round(values, _DIGITS) + 0.0
