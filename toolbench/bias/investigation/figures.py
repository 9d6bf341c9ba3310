"""A released import path. These live in toolbench.explain."""

from toolbench.explain.features.figures import (
    choice_coefficients,
    coefficients,
    feature_scatter,
    importances,
    predicted_shares,
)
from toolbench.explain.figures import factor_changes
from toolbench.explain.perturbed.figures import promotions, shifts
from toolbench.explain.pretraining.figures import pretraining_shares
from toolbench.report.stored import load

__all__ = [
    "choice_coefficients",
    "coefficients",
    "factor_changes",
    "feature_scatter",
    "importances",
    "load",
    "predicted_shares",
    "pretraining_shares",
    "promotions",
    "shifts",
]
