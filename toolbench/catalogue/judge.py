"""Rounds in which a model removes the members that do not belong in a cluster."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from toolbench.catalogue.groups import Group
from toolbench.catalogue.vocabulary import brand_words, job_words, without_words
from toolbench.core.text import first_sentence, shorten
from toolbench.core.types import Message, Reply
from toolbench.formats.call_text import visible_text
from toolbench.formats.tools.endpoint import Endpoint
from toolbench.models.prompts import prompt
from toolbench.runner.cached_model import CachedModel, question

ROUNDS = 5
_NUMBERS = r"\[\s*(\d{1,3}(?:\s*,\s*\d{1,3})*)?\s*\]"


def verify(
    groups: Sequence[Group], asker: CachedModel, min_size: int, rounds: int = ROUNDS
) -> tuple[list[Group], Counter[str]]:
    """The groups without their outliers, and a count of the verdicts. Only a plain yes verifies a group."""
    result, verdicts = list(groups), Counter[str]()
    for attempt in range(rounds):
        open_ = [n for n, group in enumerate(result) if not group.verified and len(group.members) >= min_size]
        prompts = [prompt("judge_cluster", tools=listing(result[number].members)) for number in open_]
        replies = asker.ask([question([Message("user", text)], attempt) for text in prompts], f"Round {attempt + 1}")
        for number, reply in zip(open_, replies, strict=True):
            members = result[number].members
            outliers = read_verdict(reply, len(members))
            verdicts["unreadable" if outliers is None else "removal" if outliers else "yes"] += 1
            if outliers is not None:
                kept = tuple(member for place, member in enumerate(members, 1) if place not in outliers)
                result[number] = replace(result[number], members=kept, verified=not outliers)
    return result, verdicts


def read_verdict(reply: Reply, size: int) -> set[int] | None:
    """The numbers to remove, none for a yes, and None for anything else."""
    if reply.ending in ("length", "refused"):
        return None
    text = re.sub(r"```\w*", "", visible_text(reply.text)).strip(" \n\t*`\"'.!").casefold()
    if text == "yes" or re.fullmatch(r"\[\s*\]", text):
        return set()
    lists = {frozenset(map(int, re.findall(r"\d+", found))) for found in re.findall(_NUMBERS, text)}
    numbers = set(lists.pop()) if len(lists) == 1 else set()
    return numbers if numbers and numbers <= set(range(1, size + 1)) else None


def _summary(description: str) -> str:
    """The first sentence, unless it is a mere slogan or heading."""
    first = first_sentence(description)
    return first if len(first) > 60 else description.strip().partition("\n\n")[0]


def listing(members: Sequence[Endpoint]) -> str:
    """Numbered endpoints for a prompt, without their providers' names."""
    brands = brand_words(members)
    lines = []
    for number, member in enumerate(members, 1):
        needs = [
            f"{name} ({shorten(str(entry['description']), 80)})" if entry.get("description") else name
            for name, entry in member.inputs(required=True).items()
        ]
        line = f"{' '.join(job_words(member.name))}: {shorten(_summary(member.description), 300)}"
        lines.append(
            f"{number}. " + without_words(line + (f" Needs: {', '.join(needs[:10])}" if needs else ""), brands)
        )
    return "\n".join(lines)
