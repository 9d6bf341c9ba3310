"""Which parameter of each member stands for each parameter of the group."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from toolbench.catalogue.merging.slots import COMMON_MEANINGS, Slot
from toolbench.core.types import Json

_COORDINATES = ("latitude", "longitude")
_SCALARS = ("string", "integer", "number")


@dataclass
class Match:
    """What is known of one member so far."""

    server: str
    words: set[str]  # of its description
    free: dict[str, Slot]  # not yet used, by meaning
    mapped: dict[str, Slot] = field(default_factory=dict)  # by the meaning of the group's parameter
    joined: dict[str, list[str]] = field(default_factory=dict)
    fixed: Json = field(default_factory=dict)
    unsure: list[str] = field(default_factory=list)

    def take(self, meaning: str, own_meaning: str | None = None) -> None:
        self.mapped[meaning] = self.free.pop(own_meaning or meaning)

    def covers(self, meaning: str) -> bool:
        return meaning in self.mapped or any(meaning in parts for parts in self.joined.values())

    def required_inputs(self) -> list[str]:
        """The group's parameters that it cannot be called without."""
        parts = [meaning for listed in self.joined.values() for meaning in listed]
        return [meaning for meaning, slot in self.mapped.items() if slot.is_required] + parts

    def needs(self) -> list[str]:
        return [meaning for meaning, slot in self.free.items() if slot.is_required]


def match_inputs(matches: Sequence[Match]) -> list[str]:
    """Settles every required parameter. Gives the meanings that the group must offer, with the usual inputs first."""
    for match in matches:
        _fix_settings(match, matches)

    usual = _usual_inputs(matches)
    for match in matches:
        for meaning in usual:
            if meaning in match.free:
                match.take(meaning)
    for match in matches:
        _guess_the_rest(match, usual, matches)

    others = list(dict.fromkeys(meaning for match in matches for meaning in match.needs()))
    for match in matches:
        for meaning in others:
            if meaning in match.free:
                match.take(meaning)
    for match in matches:
        _mark_gaps(match, usual, others, matches)
    return [*usual, *others]


def shared_options(matches: Sequence[Match]) -> list[str]:
    """The meanings that every member has left. An option that only some had would let a call choose its provider."""
    first, *rest = matches
    return [meaning for meaning in first.free if meaning != "key" and all(meaning in other.free for other in rest)]


def _fix_settings(match: Match, matches: Sequence[Match]) -> None:
    """A required parameter that says how to call, and not what to ask, gets a fixed value."""
    for meaning in match.needs():
        slot = match.free[meaning]
        is_shared = all(meaning in other.free or meaning in other.mapped for other in matches)
        if len(slot.choices) == 1:
            value = slot.choices[0]
        elif meaning == "key" and (slot.name != "key" or "api" in slot.description.lower()):
            variable = re.sub(r"\W", "_", f"{match.server}_key", flags=re.ASCII).upper()
            value = f"${{{variable}}}"
            match.unsure.append(f"{slot.name} looks like a key, so it is read from the variable {variable}")
        elif not is_shared and len(match.needs()) > 1 and slot.usual_value is not None:
            value = slot.usual_value
            match.unsure.append(f"{slot.name} is required and not every member has it, so it is fixed at {value}")
        else:
            continue

        holder = match.fixed
        for step in slot.path[:-1]:
            holder = holder.setdefault(step, {})
        holder[slot.name] = value
        del match.free[meaning]


def _usual_inputs(matches: Sequence[Match]) -> list[str]:
    """Of the members' sets of required parameters, the one that most can take, or else the one that most speak of."""
    needed = Counter(frozenset(match.needs()) for match in matches if match.needs())
    if not needed:
        return []

    def standing(inputs: frozenset[str]) -> tuple[int, int, int, bool, int, list[str]]:
        takers = sum(inputs <= match.free.keys() for match in matches)
        majority = takers if 2 * takers > len(matches) else 0
        mentions = sum(inputs <= match.words for match in matches)  # such a name says what is asked
        return majority, mentions, takers, inputs <= COMMON_MEANINGS, len(inputs), sorted(inputs)

    best = max(needed, key=standing)
    return next(match.needs() for match in matches if set(match.needs()) == best)


def _guess_the_rest(match: Match, usual: Sequence[str], matches: Sequence[Match]) -> None:
    """Where one usual input is unmatched and so is one required parameter, they are taken for each other."""
    lacking = [meaning for meaning in usual if meaning not in match.mapped]
    candidates = match.needs() or list(match.free)[:1]
    if len(candidates) != 1:
        return
    slot = match.free[candidates[0]]

    if set(lacking) == set(_COORDINATES) and slot.takes_both_coordinates and len(slot.path) == 1:
        order = list(reversed(_COORDINATES) if slot.has_longitude_first else _COORDINATES)
        match.joined[slot.name] = order
        del match.free[slot.meaning]
        match.unsure.append(f"{slot.name} is sent as '{','.join(order)}'; check the order")
    elif len(lacking) == 1 and _could_be(slot, lacking[0], matches):
        match.take(lacking[0], slot.meaning)
        match.unsure.append(f"{slot.name} was taken for {lacking[0]} only because it is the one input left")


def _could_be(slot: Slot, meaning: str, matches: Sequence[Match]) -> bool:
    model = next(other.mapped[meaning] for other in matches if meaning in other.mapped)
    if slot.meaning in ("coordinates", "key", *_COORDINATES) or bool(slot.choices) != bool(model.choices):
        return False
    return slot.kind == model.kind or (slot.kind == "array" and model.kind in _SCALARS)


def _mark_gaps(match: Match, usual: Sequence[str], others: Sequence[str], matches: Sequence[Match]) -> None:
    lacking = [meaning for meaning in usual if not match.covers(meaning)]
    if lacking:
        match.unsure.append(f"it cannot take {' and '.join(lacking)}, so calls that give that pass it over")

    unshared = [meaning for meaning in others if not all(other.covers(meaning) for other in matches)]
    if needed := [meaning for meaning in match.required_inputs() if meaning in unshared]:
        match.unsure.append(f"it requires {' and '.join(needed)}, which not every member takes, so that steers a call")
