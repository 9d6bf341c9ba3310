"""What in a request the provider rejected: one of its tools, or a setting that every request has."""

import re

from toolbench.core.errors import RequestError, flag
from toolbench.core.types import Case, Json

_TOOL_INDEX = re.compile(r"function_declarations\[(\d+)|tools[.\[](\d+)(?!\]\.function_declarations)")
_BAD_NAME = re.compile(r"name\b.*(pattern|must|should|invalid)|invalid.*name\b", re.IGNORECASE)
_REFUSES = re.compile(
    r"unsupported|not support|deprecated|cannot both|not permitted|not allowed|unrecognized|unknown (name|parameter)"
    r"|only (be set|the default)|invalid (value|temperature|')|\brange\b|must be (between|in|set|one of)",
    re.IGNORECASE,
)
# The argument behind each field of a request. Any other field comes from `extra_body`.
_ARGUMENTS = {
    "temperature": "temperature",
    "top_p": "top_p",
    **dict.fromkeys(["max_tokens", "max_output_tokens"], "max_tokens"),
    **dict.fromkeys(
        ["reasoning_effort", "reasoning", "output_config", "thinking", "enable_thinking"], "reasoning_effort"
    ),
}


def explained(error: RequestError, case: Case, model: str, settings: Json) -> RequestError:
    """The error with its cause in the user's terms. A refused setting would fail every trial, so it stops the run."""
    message = str(error)
    if case.any_script and error.remedy == "skip" and _BAD_NAME.search(message):
        return RequestError(f"{model} refuses a name in another script; add {flag('ascii_names')} ({message})", "stop")

    tool = _rejected_tool(message, case)
    if tool:
        return type(error)(f"{message} (tool {tool})", error.remedy, error.retry_after)

    field = _refused_field(message, settings) if error.remedy == "skip" else None
    if field:
        setting = flag(_ARGUMENTS.get(field, "extra_body"))
        return RequestError(f"{model} refuses this {setting}; change it or leave it out ({message})", "stop")
    return error


def _rejected_tool(message: str, case: Case) -> str | None:
    """Providers point at it by its place in the list or by the name that it was sent under."""
    if match := _TOOL_INDEX.search(message):
        index = int(match[1] or match[2])
        if index < len(case.tools):
            return case.tools[index].id

    named = [tool.id for name, tool in case.offered.items() if f"'{name}'" in message]
    return named[0] if len(named) == 1 else None


def _refused_field(message: str, settings: Json) -> str | None:
    """The first that the message names."""
    if not _REFUSES.search(message) or "schema" in message.lower():  # a tool may have a parameter of that name
        return None
    return next((word for word in re.findall(r"\w+", message.lower()) if word in settings), None)
