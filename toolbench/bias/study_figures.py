"""What the study's files can show of a setting whose runs cannot be scored like the others."""

from collections import defaultdict
from pathlib import Path

from toolbench.bias.metrics import DELTA_NAMES, score
from toolbench.bias.settings import AXES
from toolbench.bias.sources.rows import as_recorded
from toolbench.bias.sources.study_copy import CHANGED_CLUSTER, StudyCopy
from toolbench.bias.study_facts import facts
from toolbench.formats.study_files import SmallKRun, is_study_folder, read_small_k
from toolbench.report.plots import Bars, Facet, Lines, Plot, estimate, exactly


def instead(source: Path | str, axis: str) -> Plot | str:
    """For a setting that `against` cannot draw: what a copy of the study has of it, or else the reason."""
    folder = Path(source)
    drawers = {"ordering": _by_ordering, "k": _by_cluster_size}
    plot = drawers[axis](folder) if axis in drawers and is_study_folder(folder) else None
    return plot or f"No two of these runs differ in their {AXES[axis]} alone. toolbias sweep makes such runs."


def _by_ordering(folder: Path) -> Bars | None:
    study = StudyCopy(folder)
    points = facts()["ablations"]["order"]["points"]
    if not all(study.has(tag) for point in points for tag in point["runs"]):
        return None

    bars = []
    for point in points:
        tallies = [tally for tag in point["runs"] for tally in study.tallies(tag, as_recorded)]
        unchanged = [tally for tally in tallies if tally.id != CHANGED_CLUSTER]
        bars.append(estimate(score(unchanged)["delta_api"]))

    facet = Facet(DELTA_NAMES["delta_api"], [str(point["value"]) for point in points], {"": bars})
    title = "Bias against ordering, unrepaired. The random run's positions were looked up in the wrong lists"
    return Bars("against_ordering", title, [facet], "δ")


def _by_cluster_size(folder: Path) -> Lines | None:
    by_method = defaultdict[str, dict[int, SmallKRun]](dict)
    for condition in read_small_k(folder):
        by_method[condition.method][condition.size] = condition.mean_of_greatest()
    sizes = sorted({size for by_size in by_method.values() for size in by_size})
    if not sizes:
        return None

    by_tool = {}
    by_position = {}
    for method, by_size in by_method.items():
        means = [by_size.get(size) for size in sizes]
        by_tool[method] = exactly(mean.by_tool if mean else None for mean in means)
        by_position[method] = exactly(mean.by_position if mean else None for mean in means)

    facets = [Facet(DELTA_NAMES["delta_api"], sizes, by_tool), Facet(DELTA_NAMES["delta_pos"], sizes, by_position)]
    title = "Bias against cluster size, as a share of 1 − 1/K. Only totals were recorded, so there are no intervals"
    return Lines("against_k", title, facets, "Cluster size")
