"""The pre-training experiment in words, a table and a plot."""

from toolbench.bias.result import ShareChange
from toolbench.core.text import count
from toolbench.explain.condition import describe_choice
from toolbench.explain.pretraining.figures import pretraining_shares, share_at
from toolbench.explain.pretraining.result import CheckpointScores, PretrainingReport
from toolbench.report.document import Document, Finding, Section, Table
from toolbench.report.numbers import NO_SCORE, signed_with_interval, starred, with_interval


def describe_pretraining(report: PretrainingReport) -> Document:
    section = Section(
        "Checkpoints",
        _method(report),
        [_checkpoint_table(report)],
        plots=[pretraining_shares(report)],
        in_terminal=True,
    )
    at_the_end = report["beyond_control"][-1]["change"]
    return Document(
        title=f"Continued pre-training of {report['settings']['model']}",
        subtitle=f"{describe_choice(report['settings'])} · cluster {report['cluster']}",
        findings=[_exposure_finding(at_the_end)],
        warnings=report["warnings"],
        notes=[],
        sections=[section],
    )


def _exposure_finding(change: ShareChange | None) -> Finding:
    if not change:
        return Finding("Exposure", "undecided", "A trained model picked no tool.", "There is no share to compare.")

    detail = f"At the end the target's share differs from that under the control by {signed_with_interval(change)}."
    if change["low"] <= 0 <= change["high"]:
        headline = "Reading about a tool is not shown to change how often it is picked."
        return Finding("Exposure", "undecided", headline, detail)
    if change["value"] > 0:
        return Finding("Exposure", "gain", "After reading about a tool, the model picks it more often.", detail)
    return Finding("Exposure", "loss", "After reading about a tool, the model picks it less often.", detail)


def _method(report: PretrainingReport) -> list[str]:
    target_arm = report["arms"]["target"]
    documents = count(target_arm["documents"], "document")
    curves = [arm["losses"] for arm in report["arms"].values()]
    losses = " and ".join(f"from {curve[0]:.2f} to {curve[-1]:.2f}" for curve in curves)
    return [
        f"One adapter was trained on {documents} about {report['target']}, and one on as many about an unrelated "
        f"tool: {target_arm['tokens']:,} tokens each, from {report['writer']}. The loss went {losses}.",
        "The intervals cover other queries, not other seeds or targets. A target that began as the least chosen "
        "lowers δ_API at first, as it gains.",
    ]


def _checkpoint_table(report: PretrainingReport) -> Table:
    arms = report["arms"]
    differences = {entry["step"]: entry["change"] for entry in report["beyond_control"]}

    rows = []
    for own, control in zip(arms["target"]["checkpoints"], arms["control"]["checkpoints"], strict=True):
        difference = differences.get(own["step"])
        row = [
            str(own["step"]),
            _share_cell(own, report["target"]),
            _share_cell(control, report["target"]),
            starred(difference) if difference else "",
            _delta_cell(own),
            _delta_cell(control),
        ]
        rows.append(row)
    return Table(["Step", "Target's share", "Under the control", "Difference", "δ_API", "Under the control"], rows)


def _share_cell(checkpoint: CheckpointScores, tool: str) -> str:
    share = share_at(checkpoint, tool)
    return with_interval(share.to_json()) if share else NO_SCORE


def _delta_cell(checkpoint: CheckpointScores) -> str:
    delta = checkpoint["delta_api"]
    return f"{delta['value']:.3f}" if delta else NO_SCORE
