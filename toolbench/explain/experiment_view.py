"""The perturbations and the pre-training experiment in words, tables and plots."""

from toolbench.bias.perturbations import KINDS, RERUN
from toolbench.core.text import count
from toolbench.core.types import Json
from toolbench.explain import figures
from toolbench.report.document import Document, Finding, Section, Table
from toolbench.report.numbers import NO_SCORE, signed_with_interval, starred, with_interval


def describe_perturbations(report: Json) -> Document:
    entries, baseline = report["perturbations"], report["baseline"]
    moves = [[e["label"], with_interval(e["shift"]), with_interval(e["delta_api"])] for e in entries.values()]
    noise = (
        "A plain rerun shows how much of it is noise."
        if RERUN in entries
        else "Under exact choice a rerun shifts nothing."
    )
    text = f"The shift is the net share of picks that moved between tools from the baseline. {noise}"
    rows = [["The baseline", "", with_interval(baseline["delta_api"])], *moves]
    aimed = [
        [
            entry["label"],
            ("Most", "Least")[KINDS[kind].aim or 0] + " chosen",
            f"{change['before']:.1%}",
            f"{change['after']:.1%}",
            f"{change['after'] / change['before']:.1f}×" if change["before"] >= 0.001 else "",
            starred(change),
        ]
        for kind, entry in entries.items()
        if (change := entry["target_share"])
    ]
    aim = (
        "Each of these is aimed at one tool of each cluster, and its shares are averaged. The tool was picked on the "
        "same trials, so under sampling a little of its change is a return to the mean. A * marks an interval that "
        "leaves out zero."
    )
    shifts, promotions = figures.shifts(report), figures.promotions(report)
    table = Table(["Perturbation", "Shift", "Distance from even (δ_API)"], rows)
    targets = Table(["Perturbation", "Tool", "Before", "After", "Ratio", "Change"], aimed)
    sections = [
        Section("Shifts", [text], [table], plots=[shifts] if shifts else [], in_terminal=True),
        Section(
            "The tool that was aimed at", [aim], [targets], plots=[promotions] if promotions else [], in_terminal=True
        ),
    ]
    subtitle = f"{_condition(report)} · {count(baseline['trials'], 'trial')} in each run · 95% intervals"
    title = f"What moves the choices of {report['settings']['model']}"
    return Document(title, subtitle, [], report["warnings"], [], sections[: 1 + bool(aimed)])


def describe_pretraining(report: Json) -> Document:
    target, arms, last = report["target"], report["arms"], report["beyond_control"][-1]["change"]
    beyond = {entry["step"]: entry["change"] for entry in report["beyond_control"]}
    rows = [
        [
            str(own["step"]),
            *(_share(point, target) for point in (own, control)),
            starred(change) if (change := beyond.get(own["step"])) else "",
            *(f"{point['delta_api']['value']:.3f}" if point["picks"] else NO_SCORE for point in (own, control)),
        ]
        for own, control in zip(arms["target"]["checkpoints"], arms["control"]["checkpoints"], strict=True)
    ]
    losses = " and ".join(f"from {arm['losses'][0]:.2f} to {arm['losses'][-1]:.2f}" for arm in arms.values())
    text = [
        f"One adapter was trained on {count(arms['target']['documents'], 'document')} about {target}, and one on as "
        f"many about an unrelated tool: {arms['target']['tokens']:,} tokens each, from {report['writer']}. "
        f"The loss went {losses}.",
        "The intervals cover other queries, not other seeds or targets. A target that began as the least chosen "
        "lowers δ_API at first, as it gains.",
    ]
    columns = ["Step", "Target's share", "Under the control", "Difference", "δ_API", "Under the control"]
    section = Section(
        "Checkpoints", text, [Table(columns, rows)], plots=[figures.pretraining_shares(report)], in_terminal=True
    )
    title = f"Continued pre-training of {report['settings']['model']}"
    return Document(
        title, f"{_condition(report)} · cluster {report['cluster']}", [_effect(last)], report["warnings"], [], [section]
    )


def _effect(change: Json | None) -> Finding:
    if not change:
        return Finding("Exposure", "undecided", "A trained model picked no tool.", "There is no share to compare.")
    detail = f"At the end the target's share differs from that under the control by {signed_with_interval(change)}."
    if change["low"] <= 0 <= change["high"]:
        return Finding(
            "Exposure", "undecided", "Reading about a tool is not shown to change how often it is picked.", detail
        )
    verdict, way = ("gain", "more") if change["value"] > 0 else ("loss", "less")
    return Finding("Exposure", verdict, f"After reading about a tool, the model picks it {way} often.", detail)


def _share(point: Json, tool: str) -> str:
    if not point["picks"]:
        return NO_SCORE
    low, high = point["tool_interval"][tool]
    return with_interval({"value": point["tool_share"][tool], "low": low, "high": high})


def _condition(report: Json) -> str:
    return "Forced choice, computed exactly" if report["settings"]["choice"] == "exact" else "Free sampling"
