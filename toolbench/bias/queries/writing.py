"""Queries written by a model."""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

from toolbench.bias.queries.sieve import Sieve, are_alike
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

_BARREN_ROUNDS = 2  # without one usable query, after which a group is given up
_SURPLUS = 1.3  # queries asked for each one that is wanted, since some are turned away
_QUERIES_PER_REPLY = 5
_SHOWN_TO_AVOID = 5  # earlier queries in a prompt
_LONGEST_QUERY = 500  # characters
_COPIED = 0.5  # the share of its words that a query has in common with an example

_LIST_ITEM = re.compile(r"^[ \t]*(?:\d{1,3}[.)]|[-*•])[ \t]+(.+)$", re.MULTILINE)
_JSON_LIST_START = re.compile(r'\[\s*"')
_JSON_LIST_ITEM = re.compile(r'"(?:[^"\\]|\\.)*"(?=\s*[,\]])')
_QUOTED = re.compile(r'^["“]([^"“”]*)["”]$')
_BLANK = re.compile(r"\[[A-Za-z][^\]]*\]|<[a-z_ ]+>|\{[a-z_ ]+\}|:$")  # such as [city], or a colon and then nothing


class _WorkedExample(NamedTuple):
    tools: str
    queries: str


def _read_examples() -> list[_WorkedExample]:
    """In the prompt file, paragraphs of tools and of queries for them alternate."""
    paragraphs = prompt("query_examples").split("\n\n")
    pairs = zip(paragraphs[::2], paragraphs[1::2], strict=True)
    return [_WorkedExample(tools, queries) for tools, queries in pairs]


_EXAMPLES = _read_examples()
_EXAMPLE_WORDS = [set(words(query)) for example in _EXAMPLES for query in _LIST_ITEM.findall(example.queries)]


def write_queries(work: Sequence[tuple[Group, Sieve]], writer: CachedModel, seed: int) -> None:
    """Fill each group's sieve, as far as the model's queries get through it."""
    for attempt in range(ROUNDS):
        asked_for = []
        cases = []
        for group, sieve in work:
            for batch in range(_requests_needed(sieve, attempt)):
                asked_for.append(sieve)
                cases.append(_request(group.members, sieve.queries, seed, attempt, batch))

        replies = writer.ask(cases, f"Writing queries, round {attempt + 1}")
        for sieve, reply in zip(asked_for, replies, strict=True):
            _sift(reply, sieve)


def _requests_needed(sieve: Sieve, attempt: int) -> int:
    if not sieve.queries and attempt >= _BARREN_ROUNDS:
        return 0
    return math.ceil(_SURPLUS * sieve.missing / _QUERIES_PER_REPLY)


def _sift(reply: Reply, sieve: Sieve) -> None:
    """Offer the reply's queries, less those with the faults that small models make most."""
    queries = read_list(reply)
    if not queries:
        sieve.rejected["unreadable replies"] += 1

    for query in queries:
        if _is_copied(query):
            sieve.rejected["copied from the prompt"] += 1
        elif _BLANK.search(query):
            sieve.rejected["with a blank left in them"] += 1
        else:
            sieve.offer(query)


def _is_copied(query: str) -> bool:
    query_words = set(words(query))
    return any(are_alike(query_words, example, _COPIED) for example in _EXAMPLE_WORDS)


def read_list(reply: Reply) -> list[str]:
    """The whole items of a numbered, bulleted or JSON list."""
    text = visible_text(reply.text)
    json_list = _JSON_LIST_START.search(text)
    if json_list:
        literals = _JSON_LIST_ITEM.findall(text, json_list.start())
        items = [str(leading_value(literal) or "") for literal in literals]
    elif reply.ending == "length":
        whole_lines, _, _cut_line = text.rpartition("\n")
        items = _LIST_ITEM.findall(whole_lines)
    else:
        items = _LIST_ITEM.findall(text)

    return [item for item in map(_unadorned, items) if _could_be_a_query(item)]


def _unadorned(item: str) -> str:
    without_stars = item.strip().strip("*")
    return _QUOTED.sub(r"\1", without_stars).strip()


def _could_be_a_query(item: str) -> bool:
    return len(item) <= _LONGEST_QUERY and any(char.isalpha() for char in item)


def _request(members: Sequence[Endpoint], written: Sequence[str], seed: int, attempt: int, batch: int) -> Case:
    angles = prompt("query_angles").splitlines()
    messages = []
    for example in _EXAMPLES:
        messages.append(_instruction(example.tools, angles[0]))
        messages.append(Message("assistant", example.queries))

    # A writer echoes one description more than the rest, which would favour that tool. So they take turns.
    first = (attempt + batch) % len(members)
    tools = listing([*members[first:], *members[:first]])

    angle_order = stream(seed, "angles", attempt).permutation(len(angles))
    angle = angles[angle_order[batch % len(angles)]]

    written_order = stream(seed, "shown", attempt, batch).permutation(len(written))
    to_avoid = [written[index] for index in written_order[:_SHOWN_TO_AVOID]]

    messages.append(_instruction(tools, angle, to_avoid))
    return question(messages, seed, attempt, batch)


def _instruction(tools: str, angle: str, to_avoid: Sequence[str] = ()) -> Message:
    avoid = prompt("query_avoid", queries="\n".join(to_avoid)) if to_avoid else ""
    text = prompt("write_queries", tools=tools, angle=angle, avoid=avoid)
    return Message("user", text.strip())
