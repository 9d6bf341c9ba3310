"""The call that a task expects, and how an actual call differs from it."""

import json
from collections.abc import Sequence
from typing import Any, Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, model_validator
from scipy.optimize import linear_sum_assignment

from toolbench.core.text import shorten
from toolbench.core.types import Call, Json

SHOWN_CHARACTERS = 160  # of a value that a reason quotes
_EMPTY_VALUES: tuple[object, ...] = (None, "", [], {})


class ExpectedArgument(BaseModel):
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

    def keyword_groups(self) -> list[list[str]]:
        """One word of each group has to occur."""
        groups = []
        for item in self.value:
            words = item if isinstance(item, list) else [item]
            groups.append([str(word) for word in words])
        return groups

    def fault(self, name: str, arguments: Json) -> str | None:
        """What is wrong with the argument of this name, if anything."""
        given = arguments.get(name)
        if self.type == "absent":
            if given in _EMPTY_VALUES:
                return None
            return f"{name} was {_quoted(given)}, expected none"

        if name not in arguments:
            return f"{name} is missing"

        if self.type == "exact":
            if same_value(self.value, given):
                return None
            return f"{name} was {_quoted(given)}, expected {_quoted(self.value)}"

        lacking = ["/".join(group) for group in self.keyword_groups() if not mentions(str(given), group)]
        if not lacking:
            return None
        return f"{name} was {_quoted(given)}, which lacks {' and '.join(lacking)}"


class ExpectedCall(BaseModel):
    """Arguments that it does not list are free."""

    model_config = ConfigDict(extra="forbid")

    tool: str
    args: dict[str, ExpectedArgument] = {}

    def differences(self, call: Call) -> list[str]:
        """One line for each argument that fails."""
        if call.name != self.tool:
            return [f"called {call.name}, not {self.tool}"]
        if call.arguments is None:
            return [f"{call.name}: the arguments are not a JSON object"]

        faults = [expected.fault(name, call.arguments) for name, expected in self.args.items()]
        return [f"{call.name}: {fault}" for fault in faults if fault]


NeededCall = Sequence[ExpectedCall]
"""Any one of these will do."""


def mentions(text: str, words: Sequence[str]) -> bool:
    """Whether the text holds any of the words, in any case."""
    lowered = text.lower()
    return any(word.lower() in lowered for word in words)


def same_value(expected: object, actual: object) -> bool:
    """Case and the order of a list do not count, and a number equals its text."""
    if isinstance(expected, dict) and isinstance(actual, dict):
        return _same_object(expected, actual)
    if isinstance(expected, list) and isinstance(actual, list):
        return _same_list(expected, actual)
    if isinstance(expected, int | float) and isinstance(actual, int | float):
        return expected == actual
    return str(expected).lower() == str(actual).lower()


def pair_off(fits: Sequence[Sequence[bool]]) -> dict[int, int]:
    """The column of each row, in as many fitting pairs as can be made without using either twice."""
    if not fits:
        return {}
    rows, columns = linear_sum_assignment(np.array(fits, dtype=float), maximize=True)
    pairs = zip(rows.tolist(), columns.tolist(), strict=True)
    return {row: column for row, column in pairs if fits[row][column]}


def _same_object(expected: Json, actual: Json) -> bool:
    wanted = {key.lower(): part for key, part in expected.items()}
    given = {key.lower(): part for key, part in actual.items()}
    if wanted.keys() != given.keys():
        return False
    return all(same_value(wanted[key], given[key]) for key in wanted)


def _same_list(expected: Sequence[object], actual: Sequence[object]) -> bool:
    if len(expected) != len(actual):
        return False
    fits = []
    for wanted in expected:
        fits.append([same_value(wanted, given) for given in actual])
    return len(pair_off(fits)) == len(expected)


def _quoted(value: object) -> str:
    return shorten(json.dumps(value, ensure_ascii=False), SHOWN_CHARACTERS)
