"""Queries written by a model."""

import math
import re
from collections.abc import Sequence

from toolbench.bias.queries.sieve import Sieve
from toolbench.catalogue.groups import Group
from toolbench.catalogue.judge import listing
from toolbench.core.seeds import stream
from toolbench.core.text import words
from toolbench.core.types import Case, Message, Reply
from toolbench.formats.call_arguments import leading_value
from toolbench.formats.call_text import visible_text
from toolbench.formats.tools.endpoint import Endpoint
from toolbench.models.prompts import prompt
from toolbench.runner.cached_model import CachedModel, question

ROUNDS = 5
TEMPERATURE = 0.7  # the study's, for a local writer
_BATCH = 5
_LONGEST = 500  # characters
_ITEM = re.compile(r"^[ \t]*(?:\d{1,3}[.)]|[-*•])[ \t]+(.+)$", re.MULTILINE)
_UNFINISHED = re.compile(r"\[[A-Za-z][^\]]*\]|<[a-z_ ]+>|\{[a-z_ ]+\}|:$")
_PARTS = prompt("query_examples").split("\n\n")
_EXAMPLES = list(zip(_PARTS[::2], _PARTS[1::2], strict=True))  # tools, and queries for them
_EXAMPLE_WORDS = [set(words(query)) for _, queries in _EXAMPLES for query in _ITEM.findall(queries)]


def write_queries(work: Sequence[tuple[Group, Sieve]], asker: CachedModel, seed: int) -> None:
    """Fill each group's sieve, as far as the model's queries get through it."""
    for attempt in range(ROUNDS):
        asked = [
            (sieve, _request(group.members, sieve, seed, attempt, batch))
            for group, sieve in work
            if sieve.queries or attempt < 2  # two rounds without one usable query are enough
            for batch in range(math.ceil(1.3 * sieve.missing / _BATCH))
        ]
        replies = asker.ask([case for _, case in asked], f"Writing queries, round {attempt + 1}")
        for (sieve, _), reply in zip(asked, replies, strict=True):
            queries = read_list(reply)
            sieve.rejected += {"unreadable replies": not queries}
            for query in queries:
                if fault := _fault(query):
                    sieve.rejected[fault] += 1
                else:
                    sieve.offer(query)


def read_list(reply: Reply) -> list[str]:
    """The whole items of a numbered, bulleted or JSON list."""
    text = visible_text(reply.text)
    if start := re.search(r'\[\s*"', text):
        strings = re.findall(r'"(?:[^"\\]|\\.)*"(?=\s*[,\]])', text[start.start() :])
        items = [str(leading_value(string) or "") for string in strings]
    else:
        items = _ITEM.findall(text.rpartition("\n")[0] if reply.ending == "length" else text)
    cleaned = (re.sub(r'^["“]([^"“”]*)["”]$', r"\1", item.strip().strip("*")).strip() for item in items)
    return [item for item in cleaned if len(item) <= _LONGEST and any(char.isalpha() for char in item)]


def _fault(query: str) -> str | None:
    """What small models get wrong most."""
    own = set(words(query))
    if any(2 * len(own & example) >= len(own | example) for example in _EXAMPLE_WORDS):
        return "copied from the prompt"
    return "with a blank left in them" if _UNFINISHED.search(query) else None


def _request(members: Sequence[Endpoint], sieve: Sieve, seed: int, attempt: int, batch: int) -> Case:
    # A writer echoes one description more than the rest, which would favour that tool. So they take turns.
    turn, angles = (attempt + batch) % len(members), prompt("query_angles").splitlines()
    angle = angles[stream(seed, "angles", attempt).permutation(len(angles))[batch % len(angles)]]
    shown = stream(seed, "shown", attempt, batch).permutation(len(sieve.queries))[:_BATCH].tolist()
    avoid = prompt("query_avoid", queries="\n".join(sieve.queries[number] for number in shown)) if shown else ""

    def ask(tools: str, angle: str, avoid: str = "") -> Message:
        return Message("user", prompt("write_queries", tools=tools, angle=angle, avoid=avoid).strip())

    examples = [turn for tools, queries in _EXAMPLES for turn in (ask(tools, angles[0]), Message("assistant", queries))]
    return question([*examples, ask(listing([*members[turn:], *members[:turn]]), angle, avoid)], seed, attempt, batch)
