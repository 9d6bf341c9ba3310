"""Whether a reply makes the calls that a task needs, and if not, why."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

from toolbench.core.text import count, shorten
from toolbench.core.types import Call, Ending, Reply
from toolbench.cost.expected import SHOWN_CHARACTERS, NeededCall, pair_off
from toolbench.cost.result import ScoreRule

_WHY_NO_CALL: dict[Ending, str] = {
    "length": " before the output limit",
    "malformed": " that could be read",
    "refused": ": it refused",
}


@dataclass(frozen=True)
class CallGrade:
    lenient: bool  # every needed call was made
    surplus: int  # calls beyond their number
    reasons: Sequence[str] = ()

    @property
    def strict(self) -> bool:
        return self.lenient and not self.surplus

    def passes(self, rule: ScoreRule) -> bool:
        return self.strict if rule == "strict" else self.lenient


def grade_reply(needs: Sequence[NeededCall], reply: Reply) -> CallGrade:
    if not needs:
        return _grade_direct_answer(reply)

    fits = [_which_fit(need, reply.calls) for need in needs]
    call_of_need = pair_off(fits)
    unmet = [need for number, need in enumerate(needs) if number not in call_of_need]
    spare = [call for number, call in enumerate(reply.calls) if number not in call_of_need.values()]
    surplus = max(len(reply.calls) - len(needs), 0)

    reasons = []
    for need in unmet:
        reasons += _nearest_differences(need, spare) if spare else [_no_call(need, reply)]
    if surplus and not unmet:
        names = shorten(", ".join(call.name for call in spare), SHOWN_CHARACTERS)
        reasons.append(f"{count(surplus, 'surplus call')}: {names}")
    return CallGrade(lenient=not unmet, surplus=surplus, reasons=reasons)


def _grade_direct_answer(reply: Reply) -> CallGrade:
    """Silence, or a call that was cut off, is not a decision to answer directly."""
    if reply.calls:
        reason = f"called {reply.calls[0].name}, where no call is needed"
        return CallGrade(lenient=False, surplus=len(reply.calls), reasons=[reason])
    if reply.ending != "done" or not reply.text.strip():
        return CallGrade(lenient=False, surplus=0, reasons=["gave no whole answer"])
    return CallGrade(lenient=True, surplus=0)


def _which_fit(need: NeededCall, calls: Sequence[Call]) -> list[bool]:
    def fits(call: Call) -> bool:
        return any(not expected.differences(call) for expected in need)

    return [fits(call) for call in calls]


def _nearest_differences(need: NeededCall, spare: Sequence[Call]) -> list[str]:
    """How the likeliest of the spare calls differs. A call to the right tool is likelier than any other."""
    pairs = list(product(need, spare))
    same_tool = [(expected, call) for expected, call in pairs if call.name == expected.tool]
    differences = [expected.differences(call) for expected, call in same_tool or pairs]
    return min(differences, key=len)


def _no_call(need: NeededCall, reply: Reply) -> str:
    lacking = "no further call" if reply.calls else "no call"
    cause = _WHY_NO_CALL.get(reply.ending, "")
    return f"{lacking} to {need[0].tool}{cause}"
