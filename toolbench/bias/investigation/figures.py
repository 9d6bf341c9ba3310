"""A released import path. These live in toolbench.explain.figures."""

from toolbench.explain.figures import (
    choice_coefficients,
    coefficients,
    factor_changes,
    feature_scatter,
    importances,
    load,
    predicted_shares,
    pretraining_shares,
    promotions,
    shifts,
)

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
