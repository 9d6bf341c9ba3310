"""How sure an interval is to be: for one look at a run, for many intervals at once, or for any number of looks."""

import math
from dataclasses import dataclass, replace
from functools import cache
from typing import Self

from scipy import optimize, special

from toolbench.core.stats.estimates import TAIL


@dataclass(frozen=True)
class Level:
    tail: float = TAIL  # the chance that one end misses
    growth: float | None = None  # of a run that is watched as it grows: its size over that at the first look

    def among(self, intervals: int) -> Self:
        """For so many intervals that are to hold all at once (Bonferroni)."""
        return replace(self, tail=self.tail / intervals)

    def score(self, age: float = 1.0) -> float:
        """How many standard errors an end reaches. `age` is the information over that at which it could first miss.

        A watched run has the boundary of Robbins and Siegmund, which noise crosses with a chance of 2 × `tail` however
        long it is watched. A verdict can be wrong at one end only, so that is also its chance of being wrong.
        """
        if self.growth is None:
            return -float(special.ndtri(self.tail))
        return math.sqrt(_first_score(2 * self.tail) ** 2 + math.log(max(age, 1)))


USUAL = Level()


@cache
def _first_score(chance: float) -> float:
    """The a at which Brownian motion has this chance of ever passing √(t (a² + log t)) after t = 1."""

    def excess(score: float) -> float:
        density = math.exp(-(score**2) / 2) / math.sqrt(2 * math.pi)
        below = float(special.ndtr(score))
        return 1 - below + density * (score + density / below) - chance

    return float(optimize.brentq(excess, 0, 10))
