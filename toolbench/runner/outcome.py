"""From a model's answer to a trial with one outcome."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from toolbench.core.types import Case, Ending, Outcome, Reply, Trial

OutcomeReader = Callable[[Case, Reply], tuple[Outcome, str | None]]

_WITHOUT_CALL: dict[Ending, Outcome] = {
    "done": "no_call",
    "length": "truncated",
    "refused": "refused",
    "malformed": "malformed",
}


def read_outcome(case: Case, reply: Reply) -> tuple[Outcome, str | None]:
    """The outcome, and the id of the tool that was called first. Exact choice picks its likeliest tool."""
    if reply.probabilities:
        return outcome_of_probabilities(reply.probabilities)
    return outcome_of_calls(reply, {name: tool.id for name, tool in case.offered.items()})


def outcome_of_probabilities(probabilities: Mapping[str, float]) -> tuple[Outcome, str | None]:
    """At temperature 0 or under a top-p, no offered name may have a chance. The model then writes another."""
    likeliest = max(probabilities, key=lambda tool: probabilities[tool])
    if probabilities[likeliest] == 0:
        return "unknown_tool", None
    return "picked", likeliest


def outcome_of_calls(reply: Reply, ids: Mapping[str, str]) -> tuple[Outcome, str | None]:
    """`ids` maps the names that were offered to their tools."""
    if not reply.calls:
        return _WITHOUT_CALL[reply.ending], None
    name = reply.calls[0].name
    if name in ids:
        return "picked", ids[name]
    if name:
        return "unknown_tool", None
    return "malformed", None


def make_trial(
    case: Case, outcome: Outcome, picked: str | None, replies: Sequence[Reply], error: str | None = None
) -> Trial:
    order = case.listed or tuple(tool.id for tool in case.tools)
    if case.listed:
        replies = [_with_withheld(reply, case.listed) for reply in replies]
    return Trial(case.key, case.group, case.query_id, case.rotation, order, outcome, picked, tuple(replies), error)


def _with_withheld(reply: Reply, listed: Sequence[str]) -> Reply:
    """A tool that was withheld had no chance."""
    if not reply.probabilities:
        return reply
    no_chance = dict.fromkeys(listed, 0.0)
    return replace(reply, probabilities=no_chance | reply.probabilities)
