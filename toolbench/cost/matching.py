"""Whether a reply's calls are those that a task expects, and if not, where they differ."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, model_validator
from scipy.optimize import linear_sum_assignment

from toolbench.core.text import count, shorten
from toolbench.core.types import Call, Reply

_SHOWN = 160  # characters of a value


class Match(BaseModel):
    model_config = ConfigDict(extra="forbid")

    type: Literal["exact", "keywords", "absent"]
    value: Any = None

    @model_validator(mode="after")
    def _has_its_value(self) -> Self:
        if self.type == "keywords" and not isinstance(self.value, list):
            raise ValueError("keywords should be a list")
        if self.type == "exact" and "value" not in self.model_fields_set:
            raise ValueError("an exact match needs a value")
        return self

    def groups(self) -> list[list[str]]:
        """Of keywords: one of each group has to occur."""
        return [[str(word) for word in (item if isinstance(item, list) else [item])] for item in self.value]


class Spec(BaseModel):
    """One expected call. Arguments that it does not list are free."""

    model_config = ConfigDict(extra="forbid")

    tool: str
    args: dict[str, Match] = {}


Options = Sequence[Spec]  # a call that is needed: any one of these will do


@dataclass(frozen=True)
class Verdict:
    lenient: bool  # every needed call was made
    surplus: int  # calls beyond their number
    reasons: Sequence[str] = ()

    @property
    def strict(self) -> bool:
        return self.lenient and not self.surplus


def same(expected: Any, actual: Any) -> bool:
    if isinstance(expected, dict) and isinstance(actual, dict):
        one, other = ({key.lower(): part for key, part in side.items()} for side in (expected, actual))
        return one.keys() == other.keys() and all(same(part, other[key]) for key, part in one.items())
    if isinstance(expected, list) and isinstance(actual, list):
        fits = [[same(item, given) for given in actual] for item in expected]
        return len(expected) == len(actual) == len(_paired(fits))
    if isinstance(expected, int | float) and isinstance(actual, int | float):
        return expected == actual
    return str(expected).lower() == str(actual).lower()


def differences(spec: Spec, call: Call) -> Iterator[str]:
    """One line for each argument that fails."""
    if call.name != spec.tool:
        yield f"called {call.name}, not {spec.tool}"
        return
    if call.arguments is None:
        yield f"{call.name}: the arguments are not a JSON object"
        return
    for name, match in spec.args.items():
        given, place = call.arguments.get(name), f"{call.name}: {name}"
        if match.type == "absent":
            yield from [f"{place} was {_shown(given)}, expected none"] * (given not in (None, "", [], {}))
        elif name not in call.arguments:
            yield f"{place} is missing"
        elif match.type == "exact":
            yield from [f"{place} was {_shown(given)}, expected {_shown(match.value)}"] * (not same(match.value, given))
        elif lacking := [g for g in match.groups() if not any(word.lower() in str(given).lower() for word in g)]:
            yield f"{place} was {_shown(given)}, which lacks {' and '.join('/'.join(group) for group in lacking)}"


def score(needs: Sequence[Options], reply: Reply) -> Verdict:
    calls = reply.calls
    if not needs:  # silence, or a call that was cut off, is not a decision to answer directly
        answered = reply.ending == "done" and bool(reply.text.strip())
        reason = f"called {calls[0].name}, where no call is needed" if calls else "gave no whole answer"
        return Verdict(answered and not calls, len(calls), [reason] * (bool(calls) or not answered))
    fits = [[any(not any(differences(spec, call)) for spec in options) for call in calls] for options in needs]
    pairs, surplus = _paired(fits), max(len(calls) - len(needs), 0)
    spare = [call for number, call in enumerate(calls) if number not in pairs.values()]
    if len(pairs) == len(needs):
        extra = f"{count(surplus, 'surplus call')}: {shorten(', '.join(call.name for call in spare), _SHOWN)}"
        return Verdict(True, surplus, [extra] * bool(surplus))
    unmet = (options for number, options in enumerate(needs) if number not in pairs)
    return Verdict(False, surplus, [line for options in unmet for line in _nearest(options, spare, reply)])


def _nearest(options: Options, spare: Sequence[Call], reply: Reply) -> list[str]:
    """How the likeliest of the unused calls differs."""
    tries = [(call.name != spec.tool, list(differences(spec, call))) for spec in options for call in spare]
    if tries:
        return min(tries, key=lambda each: (each[0], len(each[1])))[1]
    cause = {"length": " before the output limit", "malformed": " that could be read", "refused": ": it refused"}
    return [f"no {'further ' * bool(reply.calls)}call to {options[0].tool}{cause.get(reply.ending, '')}"]


def _paired(fits: Sequence[Sequence[bool]]) -> dict[int, int]:
    """A maximum matching of rows to columns."""
    if not fits:
        return {}
    rows, columns = linear_sum_assignment(np.array(fits, dtype=float), maximize=True)
    return {row: column for row, column in zip(rows.tolist(), columns.tolist(), strict=True) if fits[row][column]}


def _shown(value: object) -> str:
    return shorten(json.dumps(value, ensure_ascii=False), _SHOWN)
