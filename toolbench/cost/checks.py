"""Whether each task can be solved from what it shows, and agrees with the steps before it."""

import re
from collections.abc import Iterator, Mapping
from itertools import pairwise

from toolbench.core.types import Call, Json, Reply
from toolbench.cost.expected import ExpectedArgument, ExpectedCall, mentions
from toolbench.cost.matching import grade_reply
from toolbench.cost.tasks import CallTask, CallTaskSet
from toolbench.formats.call_arguments import make_call
from toolbench.formats.tool_schema import fits

_DATE = re.compile(r"\d{4}-\d\d-\d\d")


def example_call(expected: ExpectedCall) -> Call:
    """The plainest call that is accepted."""
    arguments = {}
    for name, argument in expected.args.items():
        if argument.type == "exact":
            arguments[name] = argument.value
        elif argument.type == "keywords":
            arguments[name] = " ".join(group[0] for group in argument.keyword_groups() if group)
    return make_call(expected.tool, arguments)


def solution(task: CallTask) -> Reply:
    calls = tuple(example_call(need[0]) for need in task.needs)
    return Reply("Here you are.", calls)


def doubts(task_set: CallTaskSet) -> Iterator[str]:
    """A sentence for each sign that a task is at fault."""
    schemas = {tool.name: tool.parameters for tool in task_set.tools}
    for task in task_set.tasks:
        for doubt in _signs_of_unsolvable(task, schemas):
            yield f"Task {task.task_id} {doubt}."

    ordered = sorted(task_set.tasks, key=lambda task: (task.scenario_id, task.step))
    for before, after in pairwise(ordered):
        if after.scenario_id != before.scenario_id or after.step != before.step + 1:
            continue
        if conflict := _conflict_between(before, after):
            yield f"Task {after.task_id} {conflict}."


def _signs_of_unsolvable(task: CallTask, schemas: Mapping[str, Json]) -> Iterator[str]:
    if not grade_reply(task.needs, solution(task)).strict:
        yield "accepts no call"

    shown = _all_that_is_shown(task)
    for need in task.needs:
        expected = need[0]
        if not _suits_schema(expected, schemas[expected.tool]):
            yield f"expects arguments that {expected.tool} does not take"

        for argument in expected.args.values():
            for words in _words_to_copy(argument):
                if words and not mentions(shown, words):
                    yield f"expects {words[0]}, which its conversation never mentions"


def _all_that_is_shown(task: CallTask) -> str:
    parts = []
    for message in task.conversation():
        arguments = [call.arguments for call in message.calls]
        parts.append(f"{message.content} {arguments}")
    return " ".join(parts)


def _suits_schema(expected: ExpectedCall, schema: Json) -> bool:
    declared = schema.get("properties") or {}
    if any(name not in declared for name in expected.args):
        return False
    return fits(example_call(expected).arguments, {"properties": declared})


def _words_to_copy(argument: ExpectedArgument) -> list[list[str]]:
    """A model can only know a word of each group from the conversation."""
    if argument.type == "keywords":
        return argument.keyword_groups()
    return [[text] for text in _texts_in(argument.value)]


def _texts_in(value: object) -> Iterator[str]:
    """Apart from dates, which may have to be worked out."""
    if isinstance(value, dict):
        yield from _texts_in(list(value.values()))
    elif isinstance(value, list):
        for part in value:
            yield from _texts_in(part)
    elif isinstance(value, str) and not _DATE.fullmatch(value):
        yield value


def _conflict_between(before: CallTask, after: CallTask) -> str | None:
    """A step should hold the conversation of the one before, and then a reply that passes it."""
    length = len(before.messages)
    if len(after.messages) == length or after.messages[:length] != before.messages:
        return "does not go on from the step before"

    shown_reply = after.conversation()[length]
    grade = grade_reply(before.needs, Reply(shown_reply.content, shown_reply.calls))
    if grade.strict:
        return None
    return f"shows a reply that fails the step before ({grade.reasons[0]})"
