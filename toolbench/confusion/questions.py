"""How a row is put to a model, and how its reply is read."""

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from toolbench.confusion.dataset import Dataset, DatasetRow
from toolbench.core.types import CallFrame, Case, Ending, Message, Outcome, Reply, Tool, Trial, by_wire_name
from toolbench.formats.call_text import first_object, visible_text
from toolbench.models.prompts import prompt
from toolbench.runner.outcome import read_outcome

_FRAME = CallFrame('{"selected_tool": "', '"}')
_STRING_FIELD = r'"{}"\s*:\s*"((?:[^"\\]|\\.)*)"'
_WITHOUT_NAME: Mapping[Ending, Outcome] = {"length": "truncated", "refused": "refused"}


@dataclass(frozen=True)
class Prediction:
    outcome: Outcome
    tool: str | None = None
    reasoning: str = ""


@dataclass(frozen=True)
class AnsweredRow:
    row: DatasetRow
    prediction: Prediction

    @property
    def is_right(self) -> bool:
        return self.prediction.tool == self.row.tool


def case_of(dataset: Dataset, row: DatasetRow, exact: bool = False) -> Case:
    """The prompt lists the candidates. Under exact choice it asks for a name and no reasoning."""
    tools = tuple(Tool(name, name, dataset.tools[name].description) for name in row.candidates)
    entries = [{"name": name, "description": tool.description} for name, tool in by_wire_name(tools).items()]
    listing = ",\n".join(json.dumps(entry, ensure_ascii=False) for entry in entries)

    system = prompt("name_tool" if exact else "reason_and_name_tool", tools=listing)
    return Case(
        key=row.id,
        messages=(Message("system", system), Message("user", row.query)),
        tools=tools,
        group=dataset.groups[row.tool],
        query_id=row.template,
        frame=_FRAME,
    )


def reference_reply(case: Case, row: DatasetRow) -> str:
    """The reply that training teaches."""
    name = next(name for name, tool in case.offered.items() if tool.id == row.tool)
    return json.dumps({"reasoning": row.reasoning, "selected_tool": name}, ensure_ascii=False)


def answered_rows(dataset: Dataset, trials: Iterable[Trial]) -> list[AnsweredRow]:
    """The rows that got a reply, each with its reply read afresh."""
    replies = {trial.key: trial.replies[0] for trial in trials if trial.outcome != "error"}

    answered = []
    for row in dataset.rows:
        if row.id in replies:
            prediction = predict(case_of(dataset, row), replies[row.id])
            answered.append(AnsweredRow(row, prediction))
    return answered


def predict(case: Case, reply: Reply) -> Prediction:
    if reply.probabilities:
        outcome, likeliest = read_outcome(case, reply)
        return Prediction(outcome, likeliest)

    fields = _reply_fields(reply.text)
    name = _stripped(fields.get("selected_tool"))
    if not name:
        return Prediction(_WITHOUT_NAME.get(reply.ending, "malformed"))

    reasoning = _stripped(fields.get("reasoning"))
    if name not in case.offered:
        return Prediction("unknown_tool", None, reasoning)
    return Prediction("picked", case.offered[name].id, reasoning)


def _reply_fields(text: str) -> Mapping[str, object]:
    """The reply's JSON object. Of one that is broken or cut off, the fields that are whole."""
    whole = first_object(text) or {}
    if "selected_tool" in whole:
        return whole

    fields = {}
    for key in ("selected_tool", "reasoning"):
        if match := re.search(_STRING_FIELD.format(key), visible_text(text)):
            fields[key] = match[1]
    return fields


def _stripped(value: object) -> str:
    return value.strip() if isinstance(value, str) else ""
