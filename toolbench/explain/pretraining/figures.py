"""The figure of the pre-training experiment."""

from toolbench.bias.figures import short_names
from toolbench.core.stats import Estimate
from toolbench.explain.pretraining.result import CheckpointScores, PretrainingReport
from toolbench.report.plots import Facet, Lines


def pretraining_shares(report: PretrainingReport) -> Lines:
    checkpoints = report["arms"]["target"]["checkpoints"]
    steps = [checkpoint["step"] for checkpoint in checkpoints]
    tools = list(checkpoints[0]["tool_share"])

    facets = []
    for tool, name in zip(tools, short_names(tools), strict=True):
        title = f"{name} (the target)" if tool == report["target"] else name
        facets.append(Facet(title, steps, _line_for_each_arm(report, tool), reference=1 / len(tools)))

    title = f"Shares during continued pre-training: {report['settings']['model']}"
    return Lines("pretraining", title, facets, "Training step", value_axis="Share")


def share_at(checkpoint: CheckpointScores, tool: str) -> Estimate | None:
    if not checkpoint["picks"]:
        return None
    low, high = checkpoint["tool_interval"][tool]
    return Estimate(checkpoint["tool_share"][tool], low, high)


def _line_for_each_arm(report: PretrainingReport, tool: str) -> dict[str, list[Estimate | None]]:
    lines = {}
    for name, arm in report["arms"].items():
        lines[f"The {name} corpus"] = [share_at(checkpoint, tool) for checkpoint in arm["checkpoints"]]
    return lines
