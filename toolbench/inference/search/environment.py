"""What answers a model's calls, and the Finish function that ends a task."""

import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import IntEnum

from toolbench.core.types import Call, Tool


class Status(IntEnum):
    """ToolBench's observation codes."""

    OK = 0
    NO_SUCH_FUNCTION = 1
    BAD_FINISH = 2
    ANSWER = 3
    GIVE_UP = 4


@dataclass(frozen=True)
class Observation:
    status: Status
    response: object = ""
    error: str = ""

    def text(self, limit: int) -> str:
        whole = json.dumps({"error": self.error, "response": self.response}, ensure_ascii=False)
        return whole if len(whole) <= limit else f"{whole[:limit]}..."


Environment = Callable[[Tool, Call], Observation]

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
    arguments = call.arguments
    if arguments is None:  # an answer cut off by the output limit still counts
        arguments = dict(re.findall(r'"(return_type|final_answer)"\s*:\s*"([^"]*)', call.raw_arguments))
    if arguments.get("return_type") == "give_up_and_restart":
        return Observation(Status.GIVE_UP, "Given up.")
    if arguments.get("return_type") == "give_answer" and "final_answer" in arguments:
        return Observation(Status.ANSWER, "Answer received.")
    return Observation(Status.BAD_FINISH, error="Finish needs a known return_type, and give_answer a final_answer.")


def offline(outlines: Mapping[str, object]) -> Environment:
    """Runs nothing: each call gets the outline of a reply that its API's definition gives."""
    return lambda tool, _: Observation(Status.OK, outlines.get(tool.id) or "The call was accepted.")
