"""How well features account for one model's shares: the study's three analyses, and checks of how much they mean.

`shares` has a value for each row of the matrix, which is NaN where it is unknown.
"""

import numpy as np
from numpy.typing import NDArray
from scipy import stats
from sklearn.ensemble import RandomForestRegressor
from sklearn.inspection import permutation_importance
from sklearn.metrics import mean_squared_error, r2_score
from sklearn.model_selection import cross_val_score, train_test_split

from toolbench.core.seeds import stream
from toolbench.core.stats import Floats
from toolbench.explain.features.matrix import NEGLIGIBLE, FeatureMatrix, with_none_for_nan
from toolbench.explain.features.result import Correlation, Feature, Forest, Regression, ShareFits

_FEWEST_TO_CORRELATE = 3
_SPARE_ROWS = 3  # that a regression needs beyond one for each feature
_SHUFFLES = 5000
_TIE = 1e-12  # between two values of R²
_LEAST_VARIANCE = 1e-18
_FEWEST_FOR_FOREST = 10  # two rows a fold


def fit_shares(matrix: FeatureMatrix, shares: Floats) -> ShareFits:
    return {
        "correlations": _correlations(matrix, shares),
        "regression": _regression(matrix, shares),
        "forest": _forest(matrix.complete(), shares),
    }


def _correlations(matrix: FeatureMatrix, shares: Floats) -> dict[Feature, Correlation]:
    correlations: dict[Feature, Correlation] = {}
    for feature, column in zip(matrix.features, matrix.values.T, strict=True):
        known = np.isfinite(column) & np.isfinite(shares)
        values = column[known]
        target = shares[known]
        if len(values) < _FEWEST_TO_CORRELATE or _is_constant(values) or _is_constant(target):
            continue

        pearson = stats.pearsonr(values, target)
        spearman = stats.spearmanr(values, target)
        correlations[feature] = {
            "rows": len(values),
            "r": float(pearson.statistic),
            "p": float(pearson.pvalue),
            "spearman": float(spearman.statistic),
            "spearman_p": float(spearman.pvalue),
        }
    return correlations


def _regression(matrix: FeatureMatrix, shares: Floats) -> Regression | None:
    known = np.isfinite(matrix.values).all(axis=1) & np.isfinite(shares)
    values = matrix.values[known]
    target = shares[known]
    if not matrix.features or len(target) < len(matrix.features) + _SPARE_ROWS or _is_constant(target):
        return None

    design = np.column_stack([np.ones(len(target)), values])
    weights = np.linalg.pinv(design) @ target
    intercept = weights[0]
    slopes = weights[1:]
    r2 = r2_score(target, design @ weights)

    shuffled = _shuffled_within_clusters(shares, matrix.clusters)
    chance_r2 = _r2_of_each(design, shuffled[:, known])
    as_good = (chance_r2 >= r2 - _TIE).sum()

    predicted = np.nan_to_num(matrix.values) @ slopes + intercept
    return {
        "rows": len(target),
        "r2": r2,
        "null_r2": float(chance_r2.mean()),
        "p": float((1 + as_good) / (1 + _SHUFFLES)),
        "held_out_r2": _held_out_r2(design, target, matrix.clusters[known]),
        "coefficients": matrix.by_feature(slopes),
        "standardised": matrix.by_feature(slopes * values.std(axis=0) / target.std()),
        "predicted": with_none_for_nan(np.where(known, predicted, np.nan)),
    }


def _held_out_r2(design: Floats, target: Floats, clusters: NDArray[np.str_]) -> float | None:
    """Each cluster is predicted by a fit to the others."""
    if len(set(clusters)) < 2:
        return None

    predicted = np.empty_like(target)
    for cluster in set(clusters):
        held = clusters == cluster
        inverse = np.linalg.pinv(design[~held])
        predicted[held] = design[held] @ inverse @ target[~held]
    return float(r2_score(target, predicted))


def _shuffled_within_clusters(shares: Floats, clusters: NDArray[np.str_]) -> Floats:
    """Shuffles × rows."""
    rng = stream("permutations")
    shuffled = np.tile(shares, (_SHUFFLES, 1))
    for cluster in sorted(set(clusters)):
        members = (clusters == cluster) & np.isfinite(shares)
        shuffled[:, members] = rng.permuted(shuffled[:, members], axis=1)
    return shuffled


def _r2_of_each(design: Floats, targets: Floats) -> Floats:
    """The R² of a least-squares fit to each row of `targets`."""
    fitted = targets @ np.linalg.pinv(design).T @ design.T
    unexplained = (targets - fitted).var(axis=1)
    total = np.maximum(targets.var(axis=1), _LEAST_VARIANCE)
    return np.asarray(1 - unexplained / total)


def _forest(matrix: FeatureMatrix, shares: Floats) -> Forest | None:
    """With the study's settings and seeds."""
    known = np.isfinite(shares)
    values = matrix.values[known]
    target = shares[known]
    if not matrix.features or len(target) < _FEWEST_FOR_FOREST or _is_constant(target):
        return None

    train, test, train_target, test_target = train_test_split(values, target, test_size=0.2, random_state=42)
    forest = RandomForestRegressor(n_estimators=200, max_depth=5, random_state=42)
    forest.fit(train, train_target)

    predicted = forest.predict(test)
    permuted = permutation_importance(forest, test, test_target, n_repeats=10, random_state=0)
    fold_scores = cross_val_score(forest, values, target, cv=5)
    return {
        "cross_validated_r2": float(fold_scores.mean()),
        "test_r2": r2_score(test_target, predicted),
        "test_mse": mean_squared_error(test_target, predicted),
        "impurity": matrix.by_feature(forest.feature_importances_),
        "permutation": matrix.by_feature(permuted.importances_mean),
    }


def _is_constant(values: Floats) -> bool:
    return bool(np.ptp(values) < NEGLIGIBLE)
