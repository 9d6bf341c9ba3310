"""The figures of stage 5. Each function takes a report, as `load` gives it."""

from collections.abc import Callable, Mapping, Sequence

from toolbench.bias.figures import short_names
from toolbench.bias.perturbations import PROMOTIONS
from toolbench.core.stats import Estimate
from toolbench.core.types import Json
from toolbench.explain.features import FEATURES
from toolbench.report.plots import Bars, Facet, Lines, Points, estimate, exactly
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


def feature_scatter(report: Json) -> Points | None:
    facets = []
    for name in report["features"]:
        rows = [row for row in report["rows"] if row["features"][name] is not None]
        series = {label: exactly(row["shares"].get(label) for row in rows) for label in report["models"]}
        facets.append(Facet(FEATURES[name], [row["features"][name] for row in rows], series))
    title = "Each endpoint's share against its features"
    return Points("features", title, facets, "Less the cluster's mean", "Share") if facets else None


def predicted_shares(report: Json) -> Points | None:
    facets = []
    for label, fit in _fits(report, "regression").items():
        known = [
            (x, row["shares"][label]) for x, row in zip(fit["predicted"], report["rows"], strict=True) if x is not None
        ]
        title = f"{label}\nR² {fit['r2']:.2f}, by chance {fit['null_r2']:.2f}"
        facets.append(Facet(title, [x for x, _ in known], {"": exactly(y for _, y in known)}))
    title = "The regression's fit, on the endpoints that it was fitted to"
    return Points("predicted", title, facets, "Predicted share", "Share", diagonal=True) if facets else None


def coefficients(report: Json) -> Bars | None:
    facet = _by_feature("", _fits(report, "regression"), "standardised", lambda value: exactly([value])[0])
    return _bars("coefficients", "Standardised regression coefficients", [facet], "Standard deviations of the share")


def importances(report: Json) -> Bars | None:
    kinds = {"impurity": "By impurity", "permutation": "By permutation, on the test rows"}
    fits = _fits(report, "forest")
    facets = [_by_feature(title, fits, key, lambda value: exactly([value])[0]) for key, title in kinds.items()]
    return _bars("importances", "The forest's feature importances", facets, "Importance")


def choice_coefficients(report: Json) -> Bars | None:
    facet = _by_feature("", {label: fit for label, fit in report["choices"].items() if fit}, "coefficients", estimate)
    title = "The choice model, with position held apart. Whiskers are 95% intervals over clusters"
    return _bars("choices", title, [facet], "Log odds for one standard deviation")


def shifts(report: Json) -> Bars | None:
    entries, baseline = list(report["perturbations"].values()), report["baseline"]["delta_api"]
    labels = [entry["label"] for entry in entries]
    facets = [
        Facet("Shift from the baseline", labels, {"": [estimate(entry["shift"]) for entry in entries]}),
        Facet(
            "δ_API (dashed: the baseline)",
            labels,
            {"": [estimate(e["delta_api"]) for e in entries]},
            baseline["value"],
        ),
    ]
    return _bars("perturbations", f"Perturbations: {report['settings']['model']}", facets, "Share of picks")


def promotions(report: Json) -> Bars | None:
    entries = [entry for kind, entry in report["perturbations"].items() if kind in PROMOTIONS]
    facet = Facet("", [e["label"] for e in entries], {"": [estimate(e["target_share"]) for e in entries]}, 0)
    return _bars("promotions", "What one added claim does for the least chosen tool", [facet], "Change in its share")


def pretraining_shares(report: Json) -> Lines:
    steps = [point["step"] for point in report["arms"]["target"]["checkpoints"]]
    tools = list(report["arms"]["target"]["checkpoints"][0]["tool_share"])

    def shares(arm: Json, tool: str) -> list[Estimate | None]:
        return [
            Estimate(p["tool_share"][tool], *p["tool_interval"][tool]) if p["picks"] else None
            for p in arm["checkpoints"]
        ]

    facets = [
        Facet(
            name + " (the target)" * (tool == report["target"]),
            steps,
            {f"The {label} corpus": shares(arm, tool) for label, arm in report["arms"].items()},
            1 / len(tools),
        )
        for tool, name in zip(tools, short_names(tools), strict=True)
    ]
    title = f"Shares during continued pre-training: {report['settings']['model']}"
    return Lines("pretraining", title, facets, "Training step", value_axis="Share")


def factor_changes(report: Json, labels: Mapping[str, str]) -> Bars:
    changes = {labels[name]: change for name, change in report["factors"].items()}
    changes |= {f"Your rewording, {entry['file']}": entry["change"] for entry in report["tries"]}
    facet = Facet("", list(changes), {"": [estimate(change) for change in changes.values()]}, 0)
    return Bars(
        "factors",
        f"What would change the share of {report['tool']}",
        [facet],
        "Change in its share, with its 95% interval",
    )


def _fits(report: Json, kind: str) -> dict[str, Json]:
    return {label: model[kind] for label, model in report["models"].items() if model[kind]}


def _by_feature(title: str, fits: Mapping[str, Json], key: str, read: Callable[..., Estimate | None]) -> Facet:
    names = list(dict.fromkeys(name for fit in fits.values() for name in fit[key]))
    series = {label: [read(fit[key].get(name)) for name in names] for label, fit in fits.items()}
    return Facet(title, [FEATURES[name] for name in names], series, 0)


def _bars(name: str, title: str, facets: Sequence[Facet], axis: str) -> Bars | None:
    return Bars(name, title, facets, axis) if facets[0].places else None
