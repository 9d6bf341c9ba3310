"""From a feature table to its report."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from scipy import stats

from toolbench.bias.selections import Selections
from toolbench.core.progress import progress_bar
from toolbench.explain.features.choice_model import FeatureVectors, fit_choices
from toolbench.explain.features.fits import fit_shares
from toolbench.explain.features.matrix import FeatureMatrix, with_none_for_nan
from toolbench.explain.features.result import (
    FEATURE_LABELS,
    FORMAT,
    CentredRow,
    ChoiceFit,
    FeatureReport,
    FeatureRow,
    ShareFits,
)


def analyse(rows: Sequence[FeatureRow], records: Mapping[str, Selections]) -> FeatureReport:
    """`records` are the trials for the choice model, by label."""
    matrix = FeatureMatrix.of(rows)
    models = _fit_each_model(rows, matrix)
    _correct_for_many_tests(models.values())
    return {
        "format": FORMAT,
        "kind": "features",
        "features": matrix.features,
        "unused": [feature for feature in FEATURE_LABELS if feature not in matrix.features],
        "clusters": len(set(matrix.clusters)),
        "rows": _centred_rows(rows, matrix),
        "models": models,
        "choices": _fit_each_record(rows, matrix.complete(), records),
    }


def _fit_each_model(rows: Sequence[FeatureRow], matrix: FeatureMatrix) -> dict[str, ShareFits]:
    labels = dict.fromkeys(label for row in rows for label in row["selection_rate"])
    models = {}
    with progress_bar(len(labels), "Fitting", "model", delay=2) as bar:
        for label in labels:
            shares = np.array([row["selection_rate"].get(label, np.nan) for row in rows])
            models[label] = fit_shares(matrix, shares)
            bar.update()
    return models


def _correct_for_many_tests(models: Iterable[ShareFits]) -> None:
    """Give each correlation its `q`."""
    tests = [test for model in models for test in model["correlations"].values()]
    if not tests:
        return

    corrected = stats.false_discovery_control([test["p"] for test in tests])
    for test, q_value in zip(tests, corrected, strict=True):
        test["q"] = float(q_value)


def _centred_rows(rows: Sequence[FeatureRow], matrix: FeatureMatrix) -> list[CentredRow]:
    centred: list[CentredRow] = []
    for row, values in zip(rows, matrix.values, strict=True):
        features = dict(zip(matrix.features, with_none_for_nan(values), strict=True))
        centred.append({"features": features, "shares": row["selection_rate"]})
    return centred


def _fit_each_record(
    rows: Sequence[FeatureRow], matrix: FeatureMatrix, records: Mapping[str, Selections]
) -> dict[str, ChoiceFit | None]:
    standardised = matrix.values / matrix.values.std(axis=0)
    vectors: FeatureVectors = {}
    for row, vector in zip(rows, standardised, strict=True):
        tool = row["id"] or row["api"]
        vectors[row["cluster_id"], tool] = vector
    return {label: fit_choices(record, matrix.features, vectors) for label, record in records.items()}
