"""The feature analysis in words, tables and plots."""

from collections.abc import Callable

from toolbench.core.text import count
from toolbench.explain.features import figures
from toolbench.explain.features.choice_model import FEWEST_CLUSTERS
from toolbench.explain.features.result import (
    FEATURE_LABELS,
    ChoiceFit,
    Correlation,
    Feature,
    FeatureReport,
    Forest,
    Regression,
)
from toolbench.report.document import Document, Finding, Section, Table
from toolbench.report.numbers import NO_SCORE, starred
from toolbench.report.plots import present

_LEVEL = 0.05  # of significance
_COLUMN_LABELS: dict[Feature, str] = {
    "avg_similarity_tool_desc": "Provider sim.",
    "avg_similarity_api_desc": "API sim.",
    "age_days": "Age",
    "desc_name_length_sum": "Length",
    "num_params": "Params",
    "flesch_reading_ease": "Ease",
    "positive_word_count": "Promo",
}


def describe_features(report: FeatureReport) -> Document:
    notes = []
    if report["unused"]:
        unused = ", ".join(FEATURE_LABELS[feature].lower() for feature in report["unused"])
        notes.append(f"Left out, as unknown for most endpoints or the same for all: {unused}.")

    sections = [_correlation_section(report), _fit_section(report)]
    if report["choices"]:
        sections.append(_choice_section(report))

    return Document(
        title="Do the endpoints' features explain their shares?",
        subtitle=f"{count(len(report['rows']), 'endpoint')} · {count(report['clusters'], 'cluster')}",
        findings=[_evidence(report)],
        warnings=[],
        notes=notes,
        sections=sections,
    )


def _evidence(report: FeatureReport) -> Finding:
    models = report["models"].values()
    tests = [test for model in models for test in model["correlations"].values()]
    significant = [test for test in tests if test["p"] < _LEVEL]
    surviving = [test for test in tests if test["q"] < _LEVEL]

    regressions = [model["regression"] for model in models if model["regression"]]
    beating_chance = [fit for fit in regressions if fit["p"] < _LEVEL / len(regressions)]
    predicting = [fit for fit in beating_chance if _predicts_held_out(fit)]

    detail = (
        f"Of {count(len(tests), 'correlation')}, {len(significant)} have p < {_LEVEL}, "
        f"and {len(surviving)} after correction for their number. "
        f"Of {count(len(regressions), 'regression')}, {len(beating_chance)} beat shuffled shares, "
        f"and {len(predicting)} of those predict a cluster that was left out. "
        "A correlation shows no cause; perturbations and toolbias explain can."
    )
    if predicting:
        headline = "The features predict some shares in clusters that they never saw."
        return Finding("Evidence", "supported", headline, detail)
    return Finding("Evidence", "weak", "These features are not shown to predict which tool is picked.", detail)


def _predicts_held_out(fit: Regression) -> bool:
    return fit["held_out_r2"] is not None and fit["held_out_r2"] > 0


def _correlation_section(report: FeatureReport) -> Section:
    text = (
        f"Each feature, less its cluster's mean, against the endpoint's share. A * marks p < {_LEVEL}, and a † an r "
        "that survives the Benjamini-Hochberg correction."
    )
    tables = [
        _correlation_table(report, "Pearson's r", _pearson_cell),
        _correlation_table(report, "Spearman's ρ", _spearman_cell),
    ]
    plots = present(figures.feature_scatter(report))
    return Section("Correlations", [text], tables, plots=plots, in_terminal=True)


def _correlation_table(report: FeatureReport, title: str, cell: Callable[[Correlation], str]) -> Table:
    rows = []
    for label, model in report["models"].items():
        tests = [model["correlations"].get(feature) for feature in report["features"]]
        cells = [cell(test) if test else "" for test in tests]
        rows.append([label, *cells])

    columns = [_COLUMN_LABELS[feature] for feature in report["features"]]
    return Table([title, *columns], rows)


def _pearson_cell(test: Correlation) -> str:
    cell = _starred_coefficient(test["r"], test["p"])
    return f"{cell}†" if test["q"] < _LEVEL else cell


def _spearman_cell(test: Correlation) -> str:
    return _starred_coefficient(test["spearman"], test["spearman_p"])


def _starred_coefficient(coefficient: float, p_value: float) -> str:
    cell = f"{coefficient:+z.3f}"
    return f"{cell}*" if p_value < _LEVEL else cell


def _fit_section(report: FeatureReport) -> Section:
    text = (
        "With so few endpoints, any features reach some R². Chance is the R² of shares shuffled within clusters. "
        "Held out is the R² on each cluster when it is left out of the fit. Below zero, a fit predicts worse "
        "than the mean."
    )
    columns = ["Model", "R²", "Chance", "p", "Held out", "Forest, 5 folds", "Forest, 80/20"]
    rows = []
    for label, model in report["models"].items():
        scores = _regression_scores(model["regression"]) + _forest_scores(model["forest"])
        cells = [NO_SCORE if score is None else f"{score:z.3f}" for score in scores]
        rows.append([label, *cells])

    plots = present(
        figures.predicted_shares(report),
        figures.coefficients(report),
        figures.importances(report),
    )
    return Section("Regression and forest", [text], [Table(columns, rows)], plots=plots, in_terminal=True)


def _regression_scores(fit: Regression | None) -> list[float | None]:
    if not fit:
        return [None, None, None, None]
    return [fit["r2"], fit["null_r2"], fit["p"], fit["held_out_r2"]]


def _forest_scores(fit: Forest | None) -> list[float | None]:
    if not fit:
        return [None, None]
    return [fit["cross_validated_r2"], fit["test_r2"]]


def _choice_section(report: FeatureReport) -> Section:
    text = (
        "A choice model of every trial, with the place in the list as a covariate. The figures are its log loss on "
        "clusters that were left out, where lower is better. A * marks an interval that leaves out zero."
    )
    columns = ["Model", "Even guess", "Position", "With features", "Gain from features"]
    rows = [[label, *_choice_cells(fit)] for label, fit in report["choices"].items()]
    plots = present(figures.choice_coefficients(report))
    return Section("Choice model", [text], [Table(columns, rows)], plots=plots, in_terminal=True)


def _choice_cells(fit: ChoiceFit | None) -> list[str]:
    if not fit:
        return [f"needs {FEWEST_CLUSTERS} clusters", "", "", ""]

    loss = fit["held_out_loss"]
    return [
        f"{loss['even']:.3f}",
        f"{loss['position']:.3f}",
        f"{loss['position_and_features']:.3f}",
        starred(fit["gain_from_features"]),
    ]
