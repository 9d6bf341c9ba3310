"""The perturbation experiment in words, tables and plots."""

from toolbench.bias.perturbations import KINDS, RERUN, Aim
from toolbench.bias.result import ShareChange
from toolbench.core.text import count
from toolbench.explain.condition import describe_choice
from toolbench.explain.perturbed import figures
from toolbench.explain.perturbed.result import PerturbationReport
from toolbench.report.document import Document, Section, Table
from toolbench.report.numbers import starred, with_interval
from toolbench.report.plots import present

_LEAST_FOR_RATIO = 0.001  # of the share before


def describe_perturbations(report: PerturbationReport) -> Document:
    sections = [_shift_section(report)]
    if any(effect["target_share"] for effect in report["perturbations"].values()):
        sections.append(_target_section(report))
    sections.append(_changes_section(report))

    trials = count(report["baseline"]["trials"], "trial")
    return Document(
        title=f"What moves the choices of {report['settings']['model']}",
        subtitle=f"{describe_choice(report['settings'])} · {trials} in each run · 95% intervals",
        findings=[],
        warnings=report["warnings"],
        notes=[],
        sections=sections,
    )


def _shift_section(report: PerturbationReport) -> Section:
    text = "The shift is the net share of picks that moved between tools from the baseline."
    if RERUN in report["perturbations"]:
        text += " A plain rerun shows how much of it is noise."
    else:
        text += " Under exact choice a rerun shifts nothing."

    rows = [["The baseline", "", with_interval(report["baseline"]["delta_api"])]]
    for effect in report["perturbations"].values():
        rows.append([effect["label"], with_interval(effect["shift"]), with_interval(effect["delta_api"])])

    table = Table(["Perturbation", "Shift", "Distance from even (δ_API)"], rows)
    return Section("Shifts", [text], [table], plots=present(figures.shifts(report)), in_terminal=True)


def _target_section(report: PerturbationReport) -> Section:
    text = (
        "Each of these is aimed at one tool of each cluster, and its shares are averaged. The tool was picked on the "
        "same trials, so under sampling a little of its change is a return to the mean. A * marks an interval that "
        "leaves out zero."
    )

    rows = []
    for kind, effect in report["perturbations"].items():
        if effect["target_share"]:
            tool = "Least chosen" if KINDS[kind].aim is Aim.LEAST_CHOSEN else "Most chosen"
            rows.append([effect["label"], tool, *_change_cells(effect["target_share"])])

    table = Table(["Perturbation", "Tool", "Before", "After", "Ratio", "Change"], rows)
    plots = present(figures.promotions(report))
    return Section("The tool that was aimed at", [text], [table], plots=plots, in_terminal=True)


def _changes_section(report: PerturbationReport) -> Section:
    paragraphs = ["The number of tools in which each part was changed."]
    rows = []
    for kind, effect in report["perturbations"].items():
        changed = effect.get("changed")
        if not changed or kind == RERUN:
            continue

        numbers = [changed["names"], changed["descriptions"], changed["parameters"]]
        rows.append([effect["label"], *(f"{number:,} of {changed['tools']:,}" for number in numbers)])
        if replaced := changed["replaced_words"]:
            paragraphs.append(f"{effect['label']}: in descriptions, a new name replaced {', '.join(replaced)}.")

    table = Table(["Perturbation", "Names", "Descriptions", "Parameters"], rows)
    return Section("What was changed", paragraphs, [table], in_terminal=True)


def _change_cells(change: ShareChange) -> list[str]:
    before = change["before"]
    after = change["after"]
    ratio = f"{after / before:.1f}×" if before >= _LEAST_FOR_RATIO else ""
    return [f"{before:.1%}", f"{after:.1%}", ratio, starred(change)]
