"""The feature table as numbers to fit."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from toolbench.core.stats import Floats
from toolbench.explain.features.result import FEATURE_LABELS, Feature, FeatureRow

NEGLIGIBLE = 1e-9
_LEAST_KNOWN = 0.5  # of the rows; a feature that most lack would leave the regression too few


@dataclass(frozen=True)
class FeatureMatrix:
    features: list[Feature]
    values: Floats  # rows × features, less their cluster's mean. NaN where unknown
    clusters: NDArray[np.str_]  # of each row

    @classmethod
    def of(cls, rows: Sequence[FeatureRow]) -> Self:
        """With the features that most rows have, and that vary within some cluster."""
        features = list(FEATURE_LABELS)
        values = np.array([[row[feature] for feature in features] for row in rows], dtype=float)
        clusters = np.array([row["cluster_id"] for row in rows])
        for cluster in set(clusters):
            in_cluster = clusters == cluster
            values[in_cluster] -= _column_means(values[in_cluster])

        is_common = np.isfinite(values).mean(axis=0) >= _LEAST_KNOWN
        varies = np.nan_to_num(np.abs(values)).max(axis=0) > NEGLIGIBLE
        return cls(features, values, clusters).columns(is_common & varies)

    def columns(self, kept: NDArray[np.bool_]) -> Self:
        features = [self.features[column] for column in np.flatnonzero(kept)]
        return type(self)(features, self.values[:, kept], self.clusters)

    def complete(self) -> Self:
        """With the features that every row has."""
        is_missing = np.isnan(self.values)
        return self.columns(is_missing.sum(axis=0) == 0)

    def by_feature(self, values: Floats) -> dict[Feature, float]:
        return dict(zip(self.features, values.tolist(), strict=True))


def with_none_for_nan(values: Floats) -> list[float | None]:
    return [None if np.isnan(value) else value for value in values.tolist()]


def _column_means(values: Floats) -> Floats:
    known = np.isfinite(values).sum(axis=0)
    means = np.nansum(values, axis=0) / np.maximum(known, 1)
    # Rounding error would break the ties in a table that is centred already.
    return np.where(np.abs(means) < NEGLIGIBLE, 0, means)
