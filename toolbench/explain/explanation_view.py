"""Why a tool loses, in plain words and one chart."""

from toolbench.bias.view import describe_condition
from toolbench.core.text import count
from toolbench.core.types import Json
from toolbench.explain import figures
from toolbench.report.document import Document, Finding, Section, Table
from toolbench.report.numbers import NO_SCORE, ordinal
from toolbench.runner.summary import describe_replies

_CHANGES = {
    "name": "With the rival's name",
    "description": "With the rival's description",
    "schema": "With the rival's parameters",
    "position": "In first place",
}
_PARTS = {
    "name": "its name",
    "description": "its description",
    "schema": "its parameters",
    "position": "its place in the list",
}
_VERDICTS = {"gain": "It would gain", "loss": "It would lose", "none": "No effect", "undecided": "No effect is shown"}


def describe_explanation(report: Json) -> Document:
    factors, queries = report["factors"], report["queries"]
    rows = [
        [_CHANGES[name], *_cells(change, "It is first already" if name == "position" else "The two have the same")]
        for name, change in factors.items()
    ]
    method = [
        f"{count(queries['scouting'], 'query', 'queries')} picked the strongest rival, and "
        f"{count(queries['testing'], 'other query', 'other queries')} gave every figure for the four factors. "
        "The name, the description and the parameters were each exchanged between the two tools, in every order. "
        f"For position, the tool stood {_places(report['place'])}, while the others rotated.",
        f"A change counts when its whole 95% interval lies beyond {100 * report['margin']:g} points. The parts can act "
        "together, so their changes need not add up. A rewording is tested on all the queries.",
        *describe_replies(report, sampled=report["model"]["choice"] == "sample"),
    ]
    table = Table(["Change", "Its share", "Points (95% interval)", "Reading"], rows)
    return Document(
        title=f"Why {report['model']['name']} picks {report['tool']}, or does not",
        subtitle=f"{describe_condition(report['model'])} · cluster {report['cluster']}",
        findings=[_cause(report), *map(_rewording, report["tries"])],
        warnings=report["warnings"],
        notes=report["notes"],
        sections=[
            Section(
                "One change at a time", [], [table], plots=[figures.factor_changes(report, _CHANGES)], in_terminal=True
            ),
            Section("Method", method),
        ],
    )


def _cause(report: Json) -> Finding:
    tool, rival, shares = report["tool"], report["leader"], report["tool_share"]
    if not (rival and shares):
        return Finding("Cause", "undecided", "No tool was picked.", "There is no share to explain.")
    factors = {name: change for name, change in report["factors"].items() if change}
    causes = sorted(
        (name for name in factors if factors[name]["verdict"] == "gain"), key=lambda n: -factors[n]["value"]
    )
    detail = (
        f"With every tool in every place, it gets {shares[tool]:.0%} of picks, where {1 / len(shares):.0%} is fair. "
        f"Its strongest rival, {rival}, gets {shares[rival]:.0%}."
    )
    detail += "".join(f" {_CHANGES[name]} its share goes from {_move(factors[name], 'to')}." for name in causes)
    if strengths := [_PARTS[name] for name in factors if factors[name]["verdict"] == "loss" and name != "position"]:
        detail += f" It should keep {' and '.join(strengths)}: with the rival's it would lose."
    if causes:
        return Finding(
            "Cause",
            " and ".join(causes),
            f"It loses picks for {' and '.join(_PARTS[name] for name in causes)}.",
            detail,
        )
    if any(change["verdict"] == "undecided" for change in factors.values()):
        detail += " More queries could show a smaller effect."
    headline = "No single change is shown to help." + " It is not behind." * (shares[tool] >= shares[rival])
    return Finding("Cause", "none found", headline, detail)


def _rewording(entry: Json) -> Finding:
    if not (change := entry["change"]):
        return Finding(entry["file"], "undecided", "No tool was picked.", "There is no share to compare.")
    headlines = {
        "gain": "The rewording wins picks.",
        "loss": "The rewording loses picks.",
        "none": "The rewording makes no difference.",
        "undecided": "The rewording is not shown to make a difference.",
    }
    detail = f"Its share goes from {_move(change, 'to')}: {_points(change)} points."
    return Finding(entry["file"], change["verdict"], headlines[change["verdict"]], detail)


def _cells(change: Json | None, same: str) -> list[str]:
    if not change or change["verdict"] == "same":
        return ["", "", same if change else NO_SCORE]
    return [_move(change, "→"), _points(change), _VERDICTS[change["verdict"]]]


def _move(change: Json, word: str) -> str:
    return f"{change['before']:.0%} {word} {change['after']:.0%}"


def _points(change: Json) -> str:
    return "{:+z.0f} ({:+z.0f} to {:+z.0f})".format(*(100 * change[key] for key in ("value", "low", "high")))


def _places(place: int) -> str:
    return "first, as in the file" if place == 1 else f"first or {ordinal(place)}, as in the file"
