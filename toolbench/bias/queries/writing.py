"""Queries written by a model."""

import math
import re
from collections.abc import Sequence

from toolbench.bias.queries.sieve import Sieve
from toolbench.catalogue.endpoint import Endpoint, Group
from toolbench.catalogue.judge import listing
from toolbench.core.seeds import stream
from toolbench.core.types import Case, Message, Reply
from toolbench.inference.asking import Asker, question
from toolbench.models.arguments import leading_value
from toolbench.models.call_text import visible_text
from toolbench.models.prompts import prompt

ROUNDS = 5
TEMPERATURE = 0.7  # the study's, for a local writer
_BATCH = 10
_LONGEST = 500  # characters
_ITEM = re.compile(r"^[ \t]*(?:\d{1,3}[.)]|[-*•])[ \t]+(.+)$", re.MULTILINE)


def write_queries(work: Sequence[tuple[Group, Sieve]], asker: Asker, seed: int) -> None:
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


def _request(members: Sequence[Endpoint], sieve: Sieve, seed: int, *draw: int) -> Case:
    # A writer echoes the first description most, which would favour that tool. So each takes its turn.
    turn = sum(draw) % len(members)
    rng = stream(seed, "writing", *draw)
    angles = prompt("query_angles").splitlines()
    angle = angles[int(rng.integers(len(angles)))]
    taken = [sieve.queries[number] for number in rng.permutation(len(sieve.queries))[:5].tolist()]
    avoid = prompt("query_avoid", queries="\n".join(taken)) if taken else ""
    tools = listing([*members[turn:], *members[:turn]])
    messages = [
        Message(
            "user", prompt("write_queries", tools=prompt("query_example_tools"), angle=angles[0], avoid="").strip()
        ),
        Message("assistant", prompt("query_example_reply")),
        Message("user", prompt("write_queries", tools=tools, angle=angle, avoid=avoid).strip()),
    ]
    return question(messages, seed, draw)
