"""How well features account for each model's shares: the study's three analyses, and checks of how much they mean."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import stats
from sklearn.ensemble import RandomForestRegressor
from sklearn.inspection import permutation_importance
from sklearn.metrics import mean_squared_error, r2_score
from sklearn.model_selection import cross_val_score, train_test_split

from toolbench.bias.selections import Selections
from toolbench.core.progress import progress_bar
from toolbench.core.seeds import stream
from toolbench.core.stats import Floats
from toolbench.core.types import Json
from toolbench.explain.choice_model import fit_choices
from toolbench.explain.features import FEATURES

FORMAT = 1
_PERMUTATIONS = 5000
_FEWEST_ROWS = 10  # for the forest's five folds


@dataclass(frozen=True)
class _Table:
    names: list[str]
    values: Floats  # rows × features, less their cluster's mean. NaN where unknown
    clusters: NDArray[np.str_]

    def columns(self, kept: NDArray[np.bool_]) -> tuple[list[str], Floats]:
        return [name for name, is_kept in zip(self.names, kept, strict=True) if is_kept], self.values[:, kept]

    @property
    def complete(self) -> tuple[list[str], Floats]:
        """The features that every row has."""
        return self.columns(np.isnan(self.values).sum(axis=0) == 0)


def analyse(rows: Sequence[Json], records: Mapping[str, Selections]) -> Json:
    """`records` are the trials for the choice model, by label."""
    table, labels = _table(rows), list(dict.fromkeys(label for row in rows for label in row["selection_rate"]))
    models: Json = {}
    with progress_bar(len(labels), "Fitting", "model", delay=2) as bar:
        for label in labels:
            shares = np.array([row["selection_rate"].get(label, np.nan) for row in rows])
            fits = {"correlations": _correlations, "regression": _regression, "forest": _forest}
            models[label] = {name: fit(table, shares) for name, fit in fits.items()}
            bar.update()
    tests = [test for model in models.values() for test in model["correlations"].values()]
    for test, q in zip(
        tests, stats.false_discovery_control([test["p"] for test in tests]) if tests else (), strict=True
    ):
        test["q"] = float(q)
    names, values = table.complete
    scaled = {
        (row["cluster_id"], row.get("id") or row["api"]): own
        for row, own in zip(rows, values / values.std(axis=0), strict=True)
    }
    centred = (dict(zip(table.names, _listed(own), strict=True)) for own in table.values)
    return {
        "format": FORMAT,
        "kind": "features",
        "features": table.names,
        "unused": [name for name in FEATURES if name not in table.names],
        "clusters": len(set(table.clusters)),
        "rows": [{"features": own, "shares": row["selection_rate"]} for row, own in zip(rows, centred, strict=True)],
        "models": models,
        "choices": {label: fit_choices(record, names, scaled) for label, record in records.items()},
    }


def _table(rows: Sequence[Json]) -> _Table:
    values = np.array([[row.get(name) for name in FEATURES] for row in rows], dtype=float)
    clusters = np.array([row["cluster_id"] for row in rows])
    for cluster in set(clusters):
        own = values[clusters == cluster]
        means = np.nansum(own, axis=0) / np.maximum(np.isfinite(own).sum(axis=0), 1)
        values[clusters == cluster] -= np.where(np.abs(means) < 1e-9, 0, means)  # a centred table keeps its ties
    # A feature that most rows lack would leave the regression too few, and a constant one says nothing.
    usable = (np.isfinite(values).mean(axis=0) >= 0.5) & (np.nan_to_num(np.abs(values)).max(axis=0) > 1e-9)
    return _Table(*_Table(list(FEATURES), values, clusters).columns(usable), clusters)


def _correlations(table: _Table, shares: Floats) -> Json:
    found = {}
    for name, values in zip(table.names, table.values.T, strict=True):
        known = np.isfinite(values + shares)
        if known.sum() > 2 and min(np.ptp(values[known]), np.ptp(shares[known])) > 1e-9:
            pearson, spearman = (test(values[known], shares[known]) for test in (stats.pearsonr, stats.spearmanr))
            found[name] = {
                "rows": int(known.sum()),
                "r": float(pearson.statistic),
                "p": float(pearson.pvalue),
                "spearman": float(spearman.statistic),
                "spearman_p": float(spearman.pvalue),
            }
    return found


def _regression(table: _Table, shares: Floats) -> Json | None:
    known = np.isfinite(table.values.sum(axis=1) + shares)
    values, target, clusters = table.values[known], shares[known], table.clusters[known]
    if not table.names or len(target) < len(table.names) + 3 or np.ptp(target) < 1e-9:
        return None
    design = np.column_stack([np.ones(len(target)), values])
    inverse = np.linalg.pinv(design)
    coefficients, held_out = inverse @ target, np.empty_like(target)
    for own in (clusters == cluster for cluster in set(clusters)):
        held_out[own] = design[own] @ np.linalg.pinv(design[~own]) @ target[~own]
    shuffled = _shuffled(shares, table.clusters)[:, known]
    unexplained = (shuffled - shuffled @ inverse.T @ design.T).var(axis=1)
    r2, null = r2_score(target, design @ coefficients), 1 - unexplained / np.maximum(shuffled.var(axis=1), 1e-18)
    predicted = np.where(known, np.nan_to_num(table.values) @ coefficients[1:] + coefficients[0], np.nan)
    return {
        "rows": len(target),
        "r2": r2,
        "null_r2": float(null.mean()),
        "p": float((1 + (null >= r2 - 1e-12).sum()) / (1 + _PERMUTATIONS)),
        "held_out_r2": r2_score(target, held_out) if len(set(clusters)) > 1 else None,
        "coefficients": _named(table.names, coefficients[1:]),
        "standardised": _named(table.names, coefficients[1:] * values.std(axis=0) / target.std()),
        "predicted": _listed(predicted),
    }


def _shuffled(shares: Floats, clusters: NDArray[np.str_]) -> Floats:
    """Rows of the shares, each shuffled within its clusters."""
    rows, rng = np.tile(shares, (_PERMUTATIONS, 1)), stream("permutations")
    for own in ((clusters == cluster) & np.isfinite(shares) for cluster in sorted(set(clusters))):
        rows[:, own] = rng.permuted(rows[:, own], axis=1)
    return rows


def _forest(table: _Table, shares: Floats) -> Json | None:
    """With the study's settings and seeds."""
    (names, values), known = table.complete, np.isfinite(shares)
    values, target = values[known], shares[known]
    if not names or len(target) < _FEWEST_ROWS or np.ptp(target) < 1e-9:
        return None
    forest = RandomForestRegressor(200, max_depth=5, random_state=42)
    train, test, train_target, test_target = train_test_split(values, target, test_size=0.2, random_state=42)
    predicted = forest.fit(train, train_target).predict(test)
    permuted = permutation_importance(forest, test, test_target, n_repeats=10, random_state=0)
    return {
        "cross_validated_r2": float(cross_val_score(forest, values, target, cv=5).mean()),
        "test_r2": r2_score(test_target, predicted),
        "test_mse": mean_squared_error(test_target, predicted),
        "impurity": _named(names, forest.feature_importances_),
        "permutation": _named(names, permuted.importances_mean),
    }


def _named(names: Sequence[str], values: Any) -> dict[str, float]:
    return dict(zip(names, values.tolist(), strict=True))


def _listed(values: Floats) -> list[float | None]:
    return [None if np.isnan(value) else value for value in values.tolist()]
