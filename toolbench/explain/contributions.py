"""The gap between a tool and its rival, shared out among their parts. docs/method.md derives the weights.

The model sees no ids, so a rival that has the tool's name is, to the model, the tool with the rival's description and
parameters. Each offering therefore fills two cells of the factorial, and four fill all eight.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Literal

import numpy as np

from toolbench.core.stats import TAIL, Estimate, Shares, mean_share_change
from toolbench.explain.result import Part

Exchanged = Part | Literal["nothing"]
GapWeights = Mapping[Exchanged, float]
"""How much of the gap under each exchange goes into a sum."""

WHOLE_GAP: GapWeights = {"nothing": 1.0}

# Queries that were never drawn move a change one way only, so one end may take both ends' chance of missing.
UNSEEN_TAIL = 2 * TAIL


def shapley_weights(differing: Sequence[Part]) -> dict[Part, GapWeights]:
    """Each part's gain, averaged over the orders in which the parts could be taken over. They add up to `WHOLE_GAP`."""
    weights = defaultdict[Part, defaultdict[Exchanged, float]](lambda: defaultdict(float))

    # Two tools of one name are sent with different suffixes, and those are all that is left to tell them apart.
    heirs: Sequence[Part] = differing if "name" in differing else ["name"]
    for heir in heirs:
        weights[heir]["nothing"] += 1 / len(heirs)

    # An exchange moves a part's worth from one side to the other, so it closes the gap by twice that.
    for part in differing:
        weights[part]["nothing"] += 1 / 2
        weights[part][part] -= 1 / 2
        for heir in heirs:
            weights[heir]["nothing"] -= 1 / 2 / len(heirs)
            weights[heir][part] += 1 / 2 / len(heirs)
    return dict(weights)


def sum_of_gaps(weights: GapWeights, shares: Mapping[Exchanged, Shares], tool: int, rival: int) -> Estimate:
    """A gap is the rival's share less the tool's. The errors of all the shares come from the same queries."""
    factors = np.array(list(weights.values()))
    splits = [shares[exchanged] for exchanged in weights]

    def weighted(index: int) -> Shares:
        value = factors @ np.array([split.values[[index]] for split in splits])
        errors = factors @ np.array([split.errors[:, index] for split in splits])
        return Shares(value, errors[:, None], min(split.units for split in splits), seed=splits[0].seed)

    return mean_share_change([(weighted(tool), weighted(rival), 0)], UNSEEN_TAIL)
