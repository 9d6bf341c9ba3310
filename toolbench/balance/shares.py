"""Weighted choice by credit, as in nginx's smooth round robin. Every stretch of calls is close to the target shares."""

import random
from collections.abc import Collection, Mapping

MOST_OWED = 20  # calls that a member may be owed for having been passed over

Credits = dict[str, float]
"""How many calls each member is owed. It is negative for one that is ahead."""

_ROUNDING = 1e-9
_LOT = random.SystemRandom()  # it has no state, so forked processes draw differently


def take_turn(credits: Credits, weights: Mapping[str, float], able: Collection[str]) -> str:
    """The member of `able` that is owed most. `credits` is updated.

    `weights` has the members that earn credit for this call. One that is in it but not able catches up later. One that
    is left out of it, such as one that rests, does not.
    """
    weighted = [name for name in able if weights[name] > 0]
    if not weighted:  # a member of weight zero stands in when no other can
        return _LOT.choice(list(able))

    earners = [name for name in weights if name in able or credits.get(name, 0.0) < MOST_OWED]
    total = sum(weights[name] for name in earners)
    for name in earners:
        credits[name] = credits.get(name, 0.0) + weights[name] / total

    # A tie goes by lot, so that no rhythm in the traffic favours a member.
    most = max(credits[name] for name in weighted)
    tied = [name for name in weighted if credits[name] >= most - _ROUNDING]
    chosen = _LOT.choice(tied)
    credits[chosen] -= 1
    return chosen
