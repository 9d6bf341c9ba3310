"""Intervals for shares, for their distance from even, and for changes in both. docs/method.md gives the formulas."""

from toolbench.core.stats.changes import distance_change, mean_share_change, mean_shift
from toolbench.core.stats.distances import chance_distance, distance_over_groups, mean_distance, mean_effect
from toolbench.core.stats.estimates import TAIL, Estimate, EstimateJson, Floats, mean_of_sample
from toolbench.core.stats.levels import USUAL, Level
from toolbench.core.stats.shares import RESAMPLES, Groups, Shares, distance, mean_shares, share_estimates, unit_errors

__all__ = [
    "RESAMPLES",
    "TAIL",
    "USUAL",
    "Estimate",
    "EstimateJson",
    "Floats",
    "Groups",
    "Level",
    "Shares",
    "chance_distance",
    "distance",
    "distance_change",
    "distance_over_groups",
    "mean_distance",
    "mean_effect",
    "mean_of_sample",
    "mean_share_change",
    "mean_shares",
    "mean_shift",
    "share_estimates",
    "unit_errors",
]
