"""The feature analysis in words, tables and plots."""

from collections.abc import Iterator

from toolbench.core.text import count
from toolbench.core.types import Json
from toolbench.explain import figures
from toolbench.explain.features import FEATURES
from toolbench.report.document import Document, Finding, Section, Table
from toolbench.report.numbers import NO_SCORE, starred

_LEVEL = 0.05
_SHORT = dict(zip(FEATURES, ("Provider sim.", "API sim.", "Age", "Length", "Params", "Ease", "Promo"), strict=True))


def describe_features(report: Json) -> Document:
    unused = ", ".join(FEATURES[name].lower() for name in report["unused"])
    return Document(
        title="Do the endpoints' features explain their shares?",
        subtitle=f"{count(len(report['rows']), 'endpoint')} · {count(report['clusters'], 'cluster')}",
        findings=[_finding(report)],
        warnings=[],
        notes=[f"Left out, as unknown for most endpoints or the same for all: {unused}."] * bool(unused),
        sections=[_correlations(report), _fits(report), *_choices(report)],
    )


def _finding(report: Json) -> Finding:
    tests = [test for model in report["models"].values() for test in model["correlations"].values()]
    fits = [model["regression"] for model in report["models"].values() if model["regression"]]
    surviving = sum(test["q"] < _LEVEL for test in tests)
    beating = [fit for fit in fits if fit["p"] < _LEVEL / len(fits)]
    predicting = sum((fit["held_out_r2"] or 0) > 0 for fit in beating)
    detail = (
        f"Of {count(len(tests), 'correlation')}, {sum(test['p'] < _LEVEL for test in tests)} have p < {_LEVEL}, and "
        f"{surviving} after correction for their number. Of {count(len(fits), 'regression')}, {len(beating)} beat "
        f"shuffled shares, and {predicting} of those predict a cluster that was left out. "
        "A correlation shows no cause; perturbations and toolbias explain can."
    )
    if predicting:
        return Finding(
            "Evidence", "supported", "The features predict some shares in clusters that they never saw.", detail
        )
    return Finding("Evidence", "weak", "These features are not shown to predict which tool is picked.", detail)


def _correlations(report: Json) -> Section:
    def cell(test: Json | None, r: str, p: str) -> str:
        marks = test and "*" * (test[p] < _LEVEL) + "†" * (r == "r" and test["q"] < _LEVEL)
        return f"{test[r]:+z.3f}{marks}" if test else ""

    tables = [
        Table(
            [title, *(_SHORT[name] for name in report["features"])],
            [
                [label, *(cell(model["correlations"].get(name), r, p) for name in report["features"])]
                for label, model in report["models"].items()
            ],
        )
        for title, r, p in (("Pearson's r", "r", "p"), ("Spearman's ρ", "spearman", "spearman_p"))
    ]
    text = (
        f"Each feature, less its cluster's mean, against the endpoint's share. A * marks p < {_LEVEL}, and a † an r "
        "that survives the Benjamini-Hochberg correction."
    )
    plot = figures.feature_scatter(report)
    return Section("Correlations", [text], tables, plots=[plot] if plot else [], in_terminal=True)


def _fits(report: Json) -> Section:
    def cell(fit: Json | None, key: str) -> str:
        return NO_SCORE if not fit or fit[key] is None else f"{fit[key]:z.3f}"

    rows = [
        [
            label,
            *(cell(model["regression"], key) for key in ("r2", "null_r2", "p", "held_out_r2")),
            *(cell(model["forest"], key) for key in ("cross_validated_r2", "test_r2")),
        ]
        for label, model in report["models"].items()
    ]
    text = (
        "With so few endpoints, any features reach some R². Chance is the R² of shares shuffled within clusters. "
        "Held out is the R² on each cluster when it is left out of the fit. Below zero, a fit predicts worse "
        "than the mean."
    )
    columns = ["Model", "R²", "Chance", "p", "Held out", "Forest, 5 folds", "Forest, 80/20"]
    plots = [
        plot for draw in (figures.predicted_shares, figures.coefficients, figures.importances) if (plot := draw(report))
    ]
    return Section("Regression and forest", [text], [Table(columns, rows)], plots=plots, in_terminal=True)


def _choices(report: Json) -> Iterator[Section]:
    rows = [
        [label, *(f"{loss:.3f}" for loss in fit["held_out_loss"].values()), starred(fit["gain_from_features"])]
        if fit
        else [label, "needs 3 clusters", "", "", ""]
        for label, fit in report["choices"].items()
    ]
    text = (
        "A choice model of every trial, with the place in the list as a covariate. The figures are its log loss on "
        "clusters that were left out, where lower is better. A * marks an interval that leaves out zero."
    )
    table = Table(["Model", "Even guess", "Position", "With features", "Gain from features"], rows)
    plot = figures.choice_coefficients(report)
    if rows:
        yield Section("Choice model", [text], [table], plots=[plot] if plot else [], in_terminal=True)
