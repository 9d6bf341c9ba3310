"""Whether each task can be solved from what it shows, and agrees with the steps before it."""

import re
from collections.abc import Iterator
from itertools import pairwise

from toolbench.core.types import Call, Json, Reply
from toolbench.cost.matching import Spec, score
from toolbench.cost.tasks import CallTask, CallTaskSet
from toolbench.formats.call_arguments import make_call
from toolbench.formats.tool_schema import fits

_DATE = re.compile(r"\d{4}-\d\d-\d\d")  # which may have to be worked out


def example_call(spec: Spec) -> Call:
    """The plainest call that a spec accepts."""
    arguments = {
        name: match.value if match.type == "exact" else " ".join(group[0] for group in match.groups() if group)
        for name, match in spec.args.items()
        if match.type != "absent"
    }
    return make_call(spec.tool, arguments)


def solution(task: CallTask) -> Reply:
    return Reply("Here you are.", tuple(example_call(options[0]) for options in task.needs))


def doubts(tasks: CallTaskSet) -> Iterator[str]:
    schemas = {tool.name: tool.parameters for tool in tasks.tools}
    for task in tasks.tasks:
        yield from (f"Task {task.task_id} {doubt}." for doubt in _unsolvable(task, schemas))
    ordered = sorted(tasks.tasks, key=lambda task: (task.scenario_id, task.step))
    for before, after in pairwise(ordered):
        if (before.scenario_id, before.step + 1) == (after.scenario_id, after.step):
            yield from (f"Task {after.task_id} {doubt}." for doubt in _inconsistent(before, after))


def _unsolvable(task: CallTask, schemas: Json) -> Iterator[str]:
    reply = solution(task)
    if not score(task.needs, reply).strict:
        yield "accepts no call"
    shown = " ".join(f"{m.content} {[call.arguments for call in m.calls]}" for m in task.conversation()).lower()
    for spec, call in zip((options[0] for options in task.needs), reply.calls, strict=True):
        schema = schemas[spec.tool]
        declared = schema.get("properties") or {}
        if not (spec.args.keys() <= declared.keys() and fits(call.arguments, {"properties": declared})):
            yield f"expects arguments that {spec.tool} does not take"
        for match in spec.args.values():
            groups = match.groups() if match.type == "keywords" else [[text] for text in _texts(match.value)]
            for group in groups:
                if group and not any(word.lower() in shown for word in group):
                    yield f"expects {group[0]}, which its conversation never mentions"


def _inconsistent(before: CallTask, after: CallTask) -> Iterator[str]:
    length = len(before.messages)
    if after.messages[:length] != before.messages or len(after.messages) == length:
        yield "does not go on from the step before"
        return
    turn = after.conversation()[length]
    if not (verdict := score(before.needs, Reply(turn.content, turn.calls))).strict:
        yield f"shows a reply that fails the step before ({verdict.reasons[0]})"


def _texts(value: object) -> list[str]:
    if isinstance(value, dict | list):
        return [text for part in (value.values() if isinstance(value, dict) else value) for text in _texts(part)]
    return [value] if isinstance(value, str) and not _DATE.fullmatch(value) else []
