"""A Balancer's groups and weights, as its user gives them."""

import math
from collections.abc import Iterable, Mapping

from toolbench.core.errors import InputError

NamedGroups = Iterable[Iterable[str]] | Mapping[str, Iterable[str]]
"""The names of equivalent tools: a list of groups, or a map whose keys are only labels."""


def group_numbers(groups: NamedGroups) -> dict[str, int]:
    """The number of each name's group."""
    if isinstance(groups, Mapping):
        groups = groups.values()

    group_of: dict[str, int] = {}
    for number, group in enumerate(groups):
        if isinstance(group, str):
            raise InputError(f"groups: should be lists of names, such as [['{group}', 'another']]")
        for name in group:
            if group_of.setdefault(name, number) != number:
                raise InputError(f"groups: {name} is in more than one")
    return group_of


def check_weights(weights: Mapping[str, float], group_of: Mapping[str, int]) -> None:
    for name, weight in weights.items():
        if not 0 <= weight < math.inf:
            raise InputError(f"weights: {name} has {weight}, and should have zero or more")
        if group_of and name not in group_of:
            raise InputError(f"weights: {name} is in no group")

        for other, group in group_of.items():
            if group == group_of[name] and other not in weights:
                raise InputError(f"weights: {name} has one, so {other} in its group needs one too")
