"""Rounds in which a model removes the members that do not belong in a cluster."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from toolbench.catalogue.groups import Group
from toolbench.catalogue.vocabulary import brand_words, job_words, without_words
from toolbench.core.text import first_sentence, shorten
from toolbench.core.types import Case, Json, Message, Reply
from toolbench.formats.call_text import visible_text
from toolbench.formats.tools.endpoint import Endpoint
from toolbench.models.prompts import prompt
from toolbench.runner.cached_model import CachedModel, question

ROUNDS = 5

_NUMBER_LIST = re.compile(r"\[\s*(\d{1,3}(?:\s*,\s*\d{1,3})*)?\s*\]")
_EMPTY_LIST = re.compile(r"\[\s*\]")
_CODE_FENCE = re.compile(r"```\w*")
_DECORATION = " \n\t*`\"'.!"

# In a listing, by characters.
_LONGEST_SLOGAN = 60
_LONGEST_SUMMARY = 300
_LONGEST_INPUT = 80
_INPUTS_LISTED = 10


class JudgedGroups(NamedTuple):
    groups: list[Group]  # without their outliers
    verdicts: Counter[str]  # yes, removal or unreadable


def verify(groups: Sequence[Group], judge: CachedModel, min_size: int, rounds: int = ROUNDS) -> JudgedGroups:
    """Only a plain yes verifies a group. One that has become smaller than `min_size` is not asked about again."""
    judged = list(groups)
    verdicts = Counter[str]()

    for attempt in range(rounds):
        undecided = [index for index, group in enumerate(judged) if _is_undecided(group, min_size)]
        cases = [_request(judged[index], attempt) for index in undecided]
        replies = judge.ask(cases, f"Round {attempt + 1}")

        for index, reply in zip(undecided, replies, strict=True):
            group = judged[index]
            outliers = read_verdict(reply, len(group.members))
            if outliers is None:
                verdicts["unreadable"] += 1
                continue

            verdicts["removal" if outliers else "yes"] += 1
            kept = tuple(member for number, member in enumerate(group.members, 1) if number not in outliers)
            judged[index] = replace(group, members=kept, verified=not outliers)
    return JudgedGroups(judged, verdicts)


def _is_undecided(group: Group, min_size: int) -> bool:
    return not group.verified and len(group.members) >= min_size


def _request(group: Group, attempt: int) -> Case:
    text = prompt("judge_cluster", tools=listing(group.members))
    return question([Message("user", text)], attempt)


def read_verdict(reply: Reply, size: int) -> set[int] | None:
    """The numbers to remove, none for a yes, and None for anything else."""
    if reply.ending in ("length", "refused"):
        return None

    unfenced = _CODE_FENCE.sub("", visible_text(reply.text))
    text = unfenced.strip(_DECORATION).casefold()
    if text == "yes" or _EMPTY_LIST.fullmatch(text):
        return set()

    different_lists = {_numbers_in(listed) for listed in _NUMBER_LIST.findall(text)}
    if len(different_lists) != 1:
        return None

    [numbers] = different_lists
    are_members = all(1 <= number <= size for number in numbers)
    return set(numbers) if numbers and are_members else None


def _numbers_in(text: str) -> frozenset[int]:
    return frozenset(map(int, re.findall(r"\d+", text)))


def listing(members: Sequence[Endpoint]) -> str:
    """Numbered endpoints for a prompt, without their providers' names."""
    brands = brand_words(members)
    lines = [without_words(_line(member), brands) for member in members]
    return "\n".join(f"{number}. {line}" for number, line in enumerate(lines, 1))


def _line(member: Endpoint) -> str:
    name = " ".join(job_words(member.name))
    line = f"{name}: {shorten(_summary(member.description), _LONGEST_SUMMARY)}"

    needs = [_input(name, schema) for name, schema in member.inputs(required=True).items()]
    if needs:
        line += f" Needs: {', '.join(needs[:_INPUTS_LISTED])}"
    return line


def _summary(description: str) -> str:
    """The first sentence, unless it is a mere slogan or heading."""
    sentence = first_sentence(description)
    if len(sentence) > _LONGEST_SLOGAN:
        return sentence

    paragraph, _, _ = description.strip().partition("\n\n")
    return paragraph


def _input(name: str, schema: Json) -> str:
    description = schema.get("description")
    if not description:
        return name
    return f"{name} ({shorten(str(description), _LONGEST_INPUT)})"
