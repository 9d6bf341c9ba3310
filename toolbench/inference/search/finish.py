"""The Finish function, which ends a task."""

import re

from toolbench.core.types import Call, Json, Tool
from toolbench.formats.call_arguments import leading_value
from toolbench.inference.environments.base import Observation, Status

FINISH = Tool(
    "Finish",
    "Finish",
    "Ends the task. Use give_answer once you can answer the user, or give_up_and_restart if this path leads nowhere.",
    {
        "type": "object",
        "properties": {
            "return_type": {"type": "string", "enum": ["give_answer", "give_up_and_restart"]},
            "final_answer": {"type": "string", "description": "The whole answer for the user. give_answer needs it."},
        },
        "required": ["return_type"],
    },
)


def finish(call: Call) -> Observation:
    arguments = _arguments(call.raw_arguments)
    return_type = arguments.get("return_type")
    if return_type == "give_up_and_restart":
        return Observation(Status.GIVE_UP, "Given up.")
    if return_type == "give_answer" and arguments.get("final_answer") is not None:
        return Observation(Status.ANSWER, "Answer received.")
    return Observation(Status.BAD_FINISH, error="Finish needs a known return_type, and give_answer a final_answer.")


def final_answer(raw_arguments: str) -> str:
    answer = _arguments(raw_arguments).get("final_answer")
    return "" if answer is None else str(answer)


def _arguments(raw: str) -> Json:
    """An answer that was cut off by the output limit still counts."""
    whole = leading_value(raw)
    if isinstance(whole, dict):
        return whole
    return dict(re.findall(r'"(return_type|final_answer)"\s*:\s*"((?:[^"\\]|\\.)*)', raw))
