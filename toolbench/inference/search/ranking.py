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
_SHARE_OF_A = {"A": 0.5, "B": 0.0, None: 0.25}  # by the vote
_LONGEST_DESCRIPTION = 400  # characters


def rank(search: Search, candidates: Sequence[Node]) -> list[float]:
    """Each order is worth half a point. A vote that is unreadable, or past the budget, is shared."""
    scores = [0.0] * len(candidates)
    for first, second in permutations(range(len(candidates)), 2):
        vote = _vote(search, candidates[first], candidates[second])
        scores[first] += _SHARE_OF_A[vote]
        scores[second] += 0.5 - _SHARE_OF_A[vote]
    return scores


def read_vote(text: str) -> str | None:
    """A letter alone on the last or first line, or else the only one that the text names."""
    lines = text.strip().splitlines() or [""]
    if alone := _ALONE.fullmatch(lines[-1]) or _ALONE.fullmatch(lines[0]):
        return alone[1].upper()
    named = set(_NAMED.findall(text))
    return named.pop() if len(named) == 1 else None


def _vote(search: Search, first: Node, second: Node) -> str | None:
    question = Message("user", _question(search, first, second))
    reply = search.ask([question], tools=())
    vote = read_vote(thought(reply)) if reply else None
    search.votes.update(cast=bool(reply), unreadable=bool(reply and not vote))
    return vote


def _question(search: Search, first: Node, second: Node) -> str:
    first_path = first.path()
    second_path = second.path()
    shared = list(takewhile(lambda node: node in second_path, first_path))
    functions = [f"- {name}: {_brief(tool.description)}" for name, tool in search.case.offered.items()]
    return prompt(
        "rank_attempts",
        functions="\n".join(functions),
        request=search.case.messages[-1].content,
        shared=_told(shared),
        a=_told(first_path[len(shared) :]),
        b=_told(second_path[len(shared) :]),
    )


def _brief(description: str) -> str:
    return description if len(description) <= _LONGEST_DESCRIPTION else first_sentence(description)


def _told(nodes: Sequence[Node]) -> str:
    lines = []
    for node in nodes:
        if node.node_type == "Thought":
            lines.append(f"Thought: {node.description}")
        elif node.node_type != "Action":
            lines.append(f"{node.call} gave {node.observation}")
    return "\n".join(lines) or "(nothing)"
