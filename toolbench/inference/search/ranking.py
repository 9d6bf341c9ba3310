"""Ranking the states of a search, by asking the agent's own model about each pair in both orders."""

import re
from collections.abc import Sequence
from itertools import permutations, takewhile

from toolbench.core.text import first_sentence
from toolbench.core.types import Message
from toolbench.formats.call_text import thought
from toolbench.inference.search.harness import Search
from toolbench.inference.search.tree import Node
from toolbench.models.prompts import prompt

_ALONE = re.compile(r"\W*(?:(?:answer|attempt|candidate|choice)\W+)*([ab])\W*", re.IGNORECASE)
_NAMED = re.compile(r"\b(?:B\b|A\b(?! (?!is\b|has\b|seems\b|looks\b|and\b|or\b)[a-z]))")  # not the article


def rank(search: Search, candidates: Sequence[Node]) -> list[float]:
    """Each order is worth half a point. A vote that is unreadable, or past the budget, is shared."""
    scores = [0.0] * len(candidates)
    for first, second in permutations(range(len(candidates)), 2):
        reply = search.ask([Message("user", _question(search, candidates[first], candidates[second]))], ())
        vote = read_vote(thought(reply)) if reply else None
        search.votes.update(cast=bool(reply), unreadable=bool(reply and not vote))
        share = {"A": 0.5, "B": 0.0, None: 0.25}[vote]
        scores[first], scores[second] = scores[first] + share, scores[second] + 0.5 - share
    return scores


def read_vote(text: str) -> str | None:
    """A letter alone on the last or first line, or else the only one that the text names."""
    lines = text.strip().splitlines() or [""]
    if alone := _ALONE.fullmatch(lines[-1]) or _ALONE.fullmatch(lines[0]):
        return alone[1].upper()
    named = set(_NAMED.findall(text))
    return named.pop() if len(named) == 1 else None


def _question(search: Search, first: Node, second: Node) -> str:
    one, other = first.path(), second.path()
    shared = list(takewhile(lambda node: node in other, one))
    return prompt(
        "rank_attempts",
        functions="\n".join(f"- {name}: {_brief(tool.description)}" for name, tool in search.case.offered.items()),
        request=search.case.messages[-1].content,
        shared=_told(shared),
        a=_told(one[len(shared) :]),
        b=_told(other[len(shared) :]),
    )


def _brief(description: str) -> str:
    return description if len(description) <= 400 else first_sentence(description)


def _told(nodes: Sequence[Node]) -> str:
    lines = (
        f"Thought: {node.description}" if node.node_type == "Thought" else f"{node.call} gave {node.observation}"
        for node in nodes
        if node.node_type != "Action"
    )
    return "\n".join(lines) or "(nothing)"
