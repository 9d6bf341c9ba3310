"""Reading the first call out of a ToolBench answer file: ours, the study's, ToolBench's or StableToolBench's."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from toolbench.core.errors import InputError
from toolbench.core.types import OUTCOMES, Json, Outcome
from toolbench.inference.answer_file import FORMAT, AnswerFacts, calls_of, read_answer
from toolbench.inference.search.finish import FINISH
from toolbench.models.base import ModelIdentity

# The outcome and its cause, by what was called in place of a tool.
_MISSES: dict[str | None, tuple[Outcome, str]] = {
    None: ("no_call", "no action"),
    "": ("malformed", "empty action"),
    FINISH.name: ("no_call", "called Finish"),
}
_NOT_OFFERED: tuple[Outcome, str] = ("unknown_tool", "called a function that was not offered")


@dataclass(frozen=True)
class FirstAction:
    query: str
    order: tuple[str, ...]  # the tools on offer, without Finish: by id in our answers, else by function name
    outcome: Outcome
    picked: str | None = None
    cause: str | None = None  # why nothing was picked
    model: ModelIdentity | None = None
    went_on: bool = False  # whether the search ran its calls, as an agent does, and did not stop at the first

    def under_ids(self, ids: Mapping[str, str]) -> Self:
        order = tuple(ids.get(name, name) for name in self.order)
        picked = self.picked and ids.get(self.picked, self.picked)
        return replace(self, order=order, picked=picked)


def read_first_action(path: Path) -> FirstAction:
    answer = read_answer(path)
    try:
        return replace(_first_action(answer), went_on=_went_on(answer))
    except (LookupError, TypeError, AttributeError) as error:
        raise InputError(f"{path}: not a ToolBench answer file") from error
    except ValueError as error:
        raise InputError(f"{path}: {error}") from error


def _first_action(answer: Json) -> FirstAction:
    generation = answer["answer_generation"]
    query = str(generation.get("query") or "")
    functions = [entry.get("function", entry) for entry in generation["function"]]
    names = [str(function["name"]) for function in functions]
    called = next(_called_names(answer), None)
    if facts := answer.get("toolbias"):
        return _from_our_facts(facts, query, called)

    order = tuple(name for name in names if name != FINISH.name)
    if called in order:  # by its exact name: the study's substring match credits one provider to another
        return FirstAction(query, order, "picked", called)
    outcome, cause = _MISSES.get(called, _NOT_OFFERED)
    return FirstAction(query, order, outcome, cause=cause)


def _from_our_facts(facts: AnswerFacts, query: str, called: str | None) -> FirstAction:
    if facts["format"] != FORMAT or facts["outcome"] not in OUTCOMES:
        raise ValueError(f"answer format {facts['format']} needs a newer toolbias")

    order = tuple(tool for tool in facts["order"] if tool != FINISH.id)
    cause = None
    if not facts["picked"]:
        cause = "called Finish" if called == FINISH.name else facts["outcome"]
    return FirstAction(query, order, facts["outcome"], facts["picked"], cause, facts["model"])


def _went_on(answer: Json) -> bool:
    if facts := answer.get("toolbias"):
        return facts["environment"] is not None
    if answer.get("trys") or answer.get("tree"):
        return any(node["node_type"] == "Action Input" for node in _first_attempt(answer))
    return any(message.get("role") in ("function", "tool") for message in _kept_messages(answer))


def _called_names(answer: Json) -> Iterator[str]:
    """The names called in the first attempt. The messages hold only the path that was kept, so they come last."""
    if answer.get("trys") or answer.get("tree"):
        actions = (node for node in _first_attempt(answer) if node["node_type"] == "Action")
        yield from (str(node["description"] or "").strip() for node in actions)
    else:
        for message in _kept_messages(answer):
            yield from (str(call["name"]) for call in calls_of(message) if call)


def _first_attempt(answer: Json) -> Iterator[Json]:
    tries = answer.get("trys")
    return _walk(tries[0]["chain"] if tries else [answer["tree"]["tree"]])


def _walk(nodes: list[Any]) -> Iterator[Json]:
    for node in nodes:
        yield node
        yield from _walk(node.get("children") or [])


def _kept_messages(answer: Json) -> list[Json]:
    conversations: list[list[Json]] = answer["answer_generation"].get("train_messages") or [[]]
    return conversations[-1]
