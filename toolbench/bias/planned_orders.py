"""Queries that were asked in different orders differ by those too. Where a plan evens them out, that is no noise.

Counted as noise, it would be taken off the measured distance, and a biased model could pass for fair.
"""

from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np

from toolbench.bias.tally import Ints, Picks
from toolbench.core.seeds import stream
from toolbench.core.stats import Floats


@dataclass(frozen=True)
class PlannedOrders:
    within: Floats  # queries × gaps: what is left of each query's picks once each order's mean is taken off
    unshrunk: Floats  # the same, scaled up for what fitting those means took away
    unevenness: float  # of the orders' counts: 0 if they are equal, and 1 if they vary as they would by chance

    @classmethod
    def of(cls, picks: Picks) -> Self | None:
        """None if some query had every order, if an order was used once only, or if they came as if by chance."""
        orders = _numbered_orders(picks)
        uses = np.bincount(orders)
        if len(uses) <= np.bincount(picks.query).max() or uses.min() < 2:
            return None

        masses = np.bincount(orders, picks.mass)
        unevenness = float(np.sqrt(masses.var(ddof=1) / masses.mean() / picks.mass.mean()))
        if unevenness >= 1:
            return None

        totals = np.stack([np.bincount(orders, column) for column in picks.gaps.T], axis=1)
        residuals = picks.gaps - picks.mass[:, None] * (totals / masses[:, None])[orders]

        # One fitted mean is allowed for later.
        scales = np.sqrt(np.maximum((1 - 1 / picks.queries) / (1 - 1 / uses), 1))
        return cls(picks.by_query(residuals), picks.by_query(residuals * scales[orders, None]), unevenness)

    def noise_in(self, residuals: Floats) -> Floats:
        """Of each query's residuals from a coarser fit, the part that would be different with other queries."""
        return self.unshrunk + self.unevenness * (residuals - self.within)


def _numbered_orders(picks: Picks) -> Ints:
    """Equal orders get equal numbers. Sorting a hash of each is far quicker than sorting the orders."""
    _, numbers = np.unique(picks.order @ _multipliers(picks.size), return_inverse=True)
    return numbers


@cache
def _multipliers(size: int) -> Ints:
    return stream("orders").integers(2**62, size=size)
