"""How a row is put to a model, and how its reply is read."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass

from toolbench.confusion.dataset import Dataset, Row
from toolbench.core.types import CallFrame, Case, Message, Outcome, Reply, Tool, by_wire_name
from toolbench.formats.call_text import first_object, visible_text
from toolbench.models.prompts import prompt
from toolbench.runner.outcome import read_outcome

_FRAME = CallFrame('{"selected_tool": "', '"}')
_FIELD = r'"{}"\s*:\s*"((?:[^"\\]|\\.)*)"'


@dataclass(frozen=True)
class Prediction:
    outcome: Outcome
    tool: str | None = None
    reasoning: str = ""


def case_of(dataset: Dataset, row: Row, exact: bool = False) -> Case:
    tools = tuple(Tool(name, name, dataset.tools[name].description) for name in row.candidates)
    listed = ({"name": name, "description": tool.description} for name, tool in by_wire_name(tools).items())
    listing = ",\n".join(json.dumps(entry, ensure_ascii=False) for entry in listed)
    system = prompt("name_tool" if exact else "reason_and_name_tool", tools=listing)
    messages = (Message("system", system), Message("user", row.query))
    return Case(row.id, messages, tools, dataset.groups[row.tool], row.template, frame=_FRAME)


def target_of(case: Case, row: Row) -> str:
    """The reply that training teaches."""
    name = next(name for name, tool in case.offered.items() if tool.id == row.tool)
    return json.dumps({"reasoning": row.reasoning, "selected_tool": name}, ensure_ascii=False)


def predict(case: Case, reply: Reply) -> Prediction:
    if reply.probabilities:
        return Prediction(*read_outcome(case, reply))
    fields = _fields(reply.text)
    name, reasoning = fields.get("selected_tool"), fields.get("reasoning")
    if not isinstance(name, str) or not name.strip():
        endings: Mapping[str, Outcome] = {"length": "truncated", "refused": "refused"}
        return Prediction(endings.get(reply.ending, "malformed"))
    tool, said = case.offered.get(name.strip()), reasoning.strip() if isinstance(reasoning, str) else ""
    return Prediction("picked", tool.id, said) if tool else Prediction("unknown_tool", None, said)


def outcome_of(case: Case, reply: Reply) -> tuple[Outcome, str | None]:
    prediction = predict(case, reply)
    return prediction.outcome, prediction.tool


def _fields(text: str) -> Mapping[str, object]:
    if "selected_tool" in (whole := first_object(text) or {}):
        return whole
    found = {key: re.search(_FIELD.format(key), visible_text(text)) for key in ("selected_tool", "reasoning")}
    return {key: match[1] for key, match in found.items() if match}
