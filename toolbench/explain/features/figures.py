"""The figures of the feature analysis. Each is None if the report has nothing for it to show."""

from collections.abc import Callable, Mapping
from typing import TypeVar

from toolbench.core.stats import Estimate
from toolbench.explain.features.result import FEATURE_LABELS, Feature, FeatureReport, Forest, Regression
from toolbench.report.plots import Bars, Facet, Points, estimate, exactly

T = TypeVar("T")


def feature_scatter(report: FeatureReport) -> Points | None:
    facets = [_scatter_facet(report, feature) for feature in report["features"]]
    if not facets:
        return None
    title = "Each endpoint's share against its features"
    return Points("features", title, facets, "Less the cluster's mean", "Share")


def predicted_shares(report: FeatureReport) -> Points | None:
    facets = [_prediction_facet(report, label, fit) for label, fit in _regressions(report).items()]
    if not facets:
        return None
    title = "The regression's fit, on the endpoints that it was fitted to"
    return Points("predicted", title, facets, "Predicted share", "Share", diagonal=True)


def coefficients(report: FeatureReport) -> Bars | None:
    standardised = {label: fit["standardised"] for label, fit in _regressions(report).items()}
    facet = _bars_by_feature("", standardised, _without_whiskers)
    if not facet.places:
        return None
    return Bars("coefficients", "Standardised regression coefficients", [facet], "Standard deviations of the share")


def importances(report: FeatureReport) -> Bars | None:
    forests = _forests(report)
    if not forests:
        return None

    impurity = {label: forest["impurity"] for label, forest in forests.items()}
    permutation = {label: forest["permutation"] for label, forest in forests.items()}
    facets = [
        _bars_by_feature("By impurity", impurity, _without_whiskers),
        _bars_by_feature("By permutation, on the test rows", permutation, _without_whiskers),
    ]
    return Bars("importances", "The forest's feature importances", facets, "Importance")


def choice_coefficients(report: FeatureReport) -> Bars | None:
    log_odds = {label: fit["coefficients"] for label, fit in report["choices"].items() if fit}
    facet = _bars_by_feature("", log_odds, estimate)
    if not facet.places:
        return None
    title = "The choice model, with position held apart. Whiskers are 95% intervals over clusters"
    return Bars("choices", title, [facet], "Log odds for one standard deviation")


def _scatter_facet(report: FeatureReport, feature: Feature) -> Facet:
    values = []
    shares = []
    for row in report["rows"]:
        value = row["features"][feature]
        if value is not None:
            values.append(value)
            shares.append(row["shares"])

    series = {}
    for label in report["models"]:
        series[label] = exactly(by_label.get(label) for by_label in shares)
    return Facet(FEATURE_LABELS[feature], values, series)


def _prediction_facet(report: FeatureReport, label: str, fit: Regression) -> Facet:
    predictions = []
    shares = []
    for prediction, row in zip(fit["predicted"], report["rows"], strict=True):
        if prediction is not None:
            predictions.append(prediction)
            shares.append(row["shares"][label])

    title = f"{label}\nR² {fit['r2']:.2f}, by chance {fit['null_r2']:.2f}"
    return Facet(title, predictions, {"": exactly(shares)})


def _bars_by_feature(
    title: str, models: Mapping[str, Mapping[Feature, T]], as_bar: Callable[[T | None], Estimate | None]
) -> Facet:
    """A series for each model."""
    features = dict.fromkeys(feature for values in models.values() for feature in values)
    labels = [FEATURE_LABELS[feature] for feature in features]

    series = {}
    for model, values in models.items():
        series[model] = [as_bar(values.get(feature)) for feature in features]
    return Facet(title, labels, series, reference=0)


def _without_whiskers(value: float | None) -> Estimate | None:
    [bar] = exactly([value])
    return bar


def _regressions(report: FeatureReport) -> dict[str, Regression]:
    return {label: fits["regression"] for label, fits in report["models"].items() if fits["regression"]}


def _forests(report: FeatureReport) -> dict[str, Forest]:
    return {label: fits["forest"] for label, fits in report["models"].items() if fits["forest"]}
