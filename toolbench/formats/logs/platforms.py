"""The records of Langfuse, of LangSmith and LangChain, and of LiteLLM."""

import json
from typing import Any

from toolbench.core.types import Json
from toolbench.formats.logs.entry import FAILED, LogEntry, at, decoded, execution, first_of

_LANGFUSE_ADVICE = "Langfuse keeps the order of the tools only in input.tools: export the input and output fields too."
_LANGCHAIN_ADVICE = (
    "LangSmith keeps the tools in a model run's extra field, and the reply in its outputs: export both, "
    "with LANGSMITH_HIDE_OUTPUTS unset."
)
_LITELLM_ADVICE = "LiteLLM records the tools and the reply unless turn_off_message_logging is set."

_OBSERVATION_TYPES = ("GENERATION", "TOOL", "SPAN", "EVENT", "AGENT", "CHAIN", "RETRIEVER", "EMBEDDING", "EVALUATOR")
_OBSERVATION_KEYS = ("tool_definitions", "toolDefinitions", "provided_model_name", "providedModelName")
_OTHER_RUNS = ("chain", "retriever", "embedding", "prompt", "parser")
_HUMANS = ("human", "HumanMessage", "user")


def is_observation(record: Json) -> bool:
    return record.get("type") in _OBSERVATION_TYPES or not record.keys().isdisjoint(_OBSERVATION_KEYS)


def read_observation(row: Json) -> LogEntry | None:
    """Langfuse's exports spell keys with underscores, and its API with capitals."""
    identity = row.get("id")
    trace = first_of(row, "trace_id", "traceId")
    if row.get("type") == "TOOL":
        return execution(row.get("name"), identity, trace, _LANGFUSE_ADVICE)
    if row.get("type") not in (None, "GENERATION"):
        return None

    request = _observed_request(row)
    definitions = first_of(row, "tool_definitions", "toolDefinitions")
    has_order = bool(first_of(request, "tools", "functions", "toolConfig")) or not definitions
    if not has_order:
        request["tools"] = [_defined(name, definitions[name]) for name in sorted(definitions)]

    failure = FAILED if row.get("level") == "ERROR" else None
    response = _observed_calls(row) or first_of(row, "output") or failure
    model = first_of(row, "provided_model_name", "providedModelName", "model")
    return LogEntry(request, response, model, identity, trace, _LANGFUSE_ADVICE, has_order)


def is_run(record: Json) -> bool:
    return "run_type" in record or bool(
        at(record, "extra", "invocation_params") or at(record, "outputs", "generations")
    )


def read_run(run: Json) -> LogEntry | None:
    """LangChain's own run, or one of LangSmith's wrappers around an SDK, which keep the provider's bodies."""
    if run.get("run_type") == "tool":
        return execution(run.get("name"), run.get("id"), run.get("trace_id"), _LANGCHAIN_ADVICE)
    if run.get("run_type") in _OTHER_RUNS:
        if '"run_type": "llm"' in json.dumps(run):
            raise ValueError("a model's run, under a key that does not list runs")
        return None

    inputs = at(run, "inputs") or {}
    request = {**(at(run, "extra", "invocation_params") or {}), **inputs}
    if turns := _unnested(inputs.get("messages") or inputs.get("prompts") or []):
        request["messages"] = [_langchain_turn(turn) for turn in turns]

    response = at(run, "outputs") or (FAILED if run.get("error") else None)
    if generations := at(response, "generations"):
        response = _generated(_unnested(generations)[0])
    model = first_of(request, "model", "model_name", "model_id") or at(run, "extra", "metadata", "ls_model_name")
    return LogEntry(request, response, model, run.get("id"), run.get("trace_id"), _LANGCHAIN_ADVICE)


def is_payload(record: Json) -> bool:
    return "model_parameters" in record and "response" in record


def read_payload(payload: Json) -> LogEntry:
    """LiteLLM's standard logging payload."""
    request = {**(at(payload, "model_parameters") or {}), "messages": at(payload, "messages")}
    response = FAILED if payload.get("status") == "failure" else at(payload, "response") or None
    return LogEntry(request, response, payload.get("model"), trace=payload.get("trace_id"), advice=_LITELLM_ADVICE)


def _observed_request(row: Json) -> Json:
    settings = first_of(row, "model_parameters", "modelParameters") or {}
    sent = at(row, "input")
    if isinstance(sent, dict):
        return {**settings, **sent}
    if not isinstance(sent, list):
        return {**settings, "messages": sent}

    # Its LangChain handler lists the tools as further messages.
    contents = [turn.get("content") for turn in sent if turn.get("role") == "tool"]
    tools = [content for content in contents if isinstance(content, dict) and content.keys() & {"function", "name"}]
    return {"tools": tools, **settings, "messages": sent}


def _defined(name: str, definition: Any) -> Json:
    definition = decoded(definition) or {}
    return {**definition, "name": name, "parameters": at(definition, "parameters") or None}


def _observed_calls(row: Json) -> Json | None:
    """The names are in a list of their own, in the same order."""
    calls = [decoded(call) for call in first_of(row, "tool_calls", "toolCalls") or ()]
    if names := first_of(row, "tool_call_names", "toolCallNames"):
        calls = [{**call, "name": name} for name, call in zip(names, calls or [{}] * len(names), strict=True)]
    elif first_of(row, "output") and not all(first_of(call, "name", "function") for call in calls):
        return None
    return {"role": "assistant", "tool_calls": calls} if calls else None


def _unnested(batch: list[Any]) -> list[Any]:
    """A run holds a batch of one."""
    match batch:
        case [list(only)]:
            return only
        case [list(), *_]:
            raise ValueError("several prompts in one run")
        case _:
            return batch


def _fields(message: Json) -> Json:
    """Of a message as LangChain serialises it, in any of its three ways."""
    return dict(message.get("kwargs") or message.get("data") or message)


def _langchain_turn(message: Json | str) -> Json:
    if isinstance(message, str):
        return {"role": "user", "content": message.removeprefix("Human: ")}

    fields = _fields(message)
    class_name = message["id"][-1] if message.get("lc") else None
    is_human = class_name in _HUMANS or first_of(fields, "role", "type") in _HUMANS
    return {"role": "user" if is_human else "other", "content": fields.get("content")}


def _generated(generation: Json) -> Json:
    if "message" not in generation:
        return {"role": "assistant", "content": generation["text"]}

    fields = _fields(generation["message"])
    parsed = [*(fields.get("tool_calls") or ()), *(fields.get("invalid_tool_calls") or ())]
    return {
        "role": "assistant",
        "content": fields.get("content"),
        "tool_calls": at(fields, "additional_kwargs", "tool_calls") or parsed,  # the first keeps them in order
        "function_call": at(fields, "additional_kwargs", "function_call"),
        "refusal": at(fields, "additional_kwargs", "refusal"),
        "finish_reason": at(fields, "response_metadata", "finish_reason"),
    }
