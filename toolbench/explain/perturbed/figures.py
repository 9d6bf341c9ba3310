"""The figures of the perturbation experiment. Each is None if the report has nothing for it to show."""

from toolbench.bias.perturbations import PROMOTIONS
from toolbench.explain.perturbed.result import PerturbationReport
from toolbench.report.plots import Bars, Facet, estimate


def shifts(report: PerturbationReport) -> Bars | None:
    effects = report["perturbations"].values()
    if not effects:
        return None

    labels = [effect["label"] for effect in effects]
    moved = [estimate(effect["shift"]) for effect in effects]
    deltas = [estimate(effect["delta_api"]) for effect in effects]
    baseline = report["baseline"]["delta_api"]
    reference = baseline["value"] if baseline else None

    facets = [
        Facet("Shift from the baseline", labels, {"": moved}),
        Facet("δ_API (dashed: the baseline)", labels, {"": deltas}, reference),
    ]
    return Bars("perturbations", f"Perturbations: {report['settings']['model']}", facets, "Share of picks")


def promotions(report: PerturbationReport) -> Bars | None:
    effects = [effect for kind, effect in report["perturbations"].items() if kind in PROMOTIONS]
    if not effects:
        return None

    labels = [effect["label"] for effect in effects]
    changes = [estimate(effect["target_share"]) for effect in effects]
    facet = Facet("", labels, {"": changes}, reference=0)
    return Bars("promotions", "What one added claim does for the least chosen tool", [facet], "Change in its share")
