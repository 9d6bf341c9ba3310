"""Spans with the attributes of OpenTelemetry's GenAI conventions, of OpenInference, or of Langfuse's SDK."""

from typing import Any, NamedTuple

from toolbench.core.types import Json
from toolbench.formats.logs.entry import FAILED, LogEntry, at, decoded, execution, first_of

GENAI_ADVICE = (
    "OpenTelemetry records gen_ai.tool.definitions and gen_ai.output.messages only on request: set "
    "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=SPAN_ONLY, and for older instrumentations also "
    "OTEL_SEMCONV_STABILITY_OPT_IN=gen_ai_latest_experimental."
)
OPENINFERENCE_ADVICE = (
    "OpenInference records llm.tools and llm.output_messages unless an OPENINFERENCE_HIDE_ variable is set, or the "
    "span has more attributes than OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT."
)
_ROOTS = ("gen_ai", "llm", "openinference", "langfuse", "tool", "input", "output", "error")
_TELLING = ("gen_ai", "llm.", "openinference", "langfuse.", "attributes.")  # starts of the keys that make a span
_KEPT_WHOLE = ("json_schema", "arguments", "parameters", "definitions", "messages", "value", "invocation_parameters")
_OTHER_OPERATIONS = ("agent", "workflow", "embed", "retriev", "memory", "plan")  # a part of their names


class Span(NamedTuple):
    attributes: Json  # nested, with a list wherever the keys were numbered
    identity: Any
    trace: Any
    has_failed: bool


def span_in(record: Json) -> Span | None:
    """None unless it has attributes of a convention that is known here."""
    attributes = first_of(record, "attributes", "tags", "SpanAttributes")
    if isinstance(attributes, list) and any(isinstance(pair, dict) and "key" in pair for pair in attributes):
        attributes = _pairs(attributes)
    elif not isinstance(attributes, dict):
        attributes = record
    if not (any(key.startswith(_TELLING) for key in attributes) or at(attributes, "llm", "output_messages")):
        return None

    bare = {key.removeprefix("attributes."): value for key, value in attributes.items()}
    nested = _nested({key: value for key, value in bare.items() if key.startswith(_ROOTS)})
    if not (nested.keys() & {"gen_ai", "openinference", "langfuse"} or _has_llm_content(nested)):
        return None

    ids = {**record, **(record.get("context") or {})}
    status = at(record, "status", "code") or at(record, "status", "status_code") or record.get("status_code")
    return Span(
        attributes=nested,
        identity=first_of(ids, "spanId", "span_id", "spanID", "SpanId", "context.span_id"),
        trace=first_of(ids, "traceId", "trace_id", "traceID", "TraceId", "context.trace_id"),
        has_failed=status in (2, "ERROR", "STATUS_CODE_ERROR"),
    )


def read_genai(span: Span) -> LogEntry | None:
    """Also the numbered attributes that OpenLLMetry wrote before the conventions had any for content."""
    genai = span.attributes["gen_ai"]
    operation = at(genai, "operation", "name")
    tool_name = at(genai, "tool", "name")
    output = at(genai, "output", "messages")
    if operation == "execute_tool" or (tool_name and not operation and not output):
        return execution(tool_name, span.identity, span.trace, GENAI_ADVICE)
    if any(word in str(operation) for word in _OTHER_OPERATIONS):
        return None

    turns = at(genai, "input", "messages") or genai.get("prompt")
    request = {
        "messages": [_genai_turn(turn) for turn in turns if turn] if isinstance(turns, list) else [],
        "tools": at(genai, "tool", "definitions") or _numbered_functions(span.attributes),
    }
    replies = output or genai.get("completion")
    response = _genai_turn(replies[0]) if replies else None
    model = at(genai, "request", "model") or at(genai, "response", "model")
    return _entry(span, request, response, model, GENAI_ADVICE)


def read_openinference(span: Span) -> LogEntry | None:
    kind = str(at(span.attributes, "openinference", "span", "kind") or "").upper()
    if kind == "TOOL":
        return execution(at(span.attributes, "tool", "name"), span.identity, span.trace, OPENINFERENCE_ADVICE)

    if kind != "LLM" and (kind or not _has_llm_content(span.attributes)):
        return None

    llm = span.attributes.get("llm") or {}
    settings = at(llm, "invocation_parameters")
    settings = settings if isinstance(settings, dict) else {}
    request = {
        **settings,
        "messages": [_openinference_turn([turn]) for turn in llm.get("input_messages") or () if turn],
        "tools": [at(tool, "tool", "json_schema") for tool in llm.get("tools") or ()] or settings.get("tools"),
    }
    replies = llm.get("output_messages")
    response = _openinference_turn(replies) if replies else None
    return _entry(span, request, response, settings.get("model") or llm.get("model_name"), OPENINFERENCE_ADVICE)


def as_observation(span: Span) -> Json:
    """A span of Langfuse's SDK, as the row that its server makes of it."""
    observation = span.attributes["langfuse"].get("observation") or {}
    return {
        **observation,
        "type": str(observation.get("type")).upper(),
        "id": span.identity,
        "trace_id": span.trace,
        "model": at(observation, "model", "name"),
        "model_parameters": at(observation, "model", "parameters"),
    }


def _has_llm_content(attributes: Json) -> bool:
    return any(at(attributes, "llm", key) for key in ("tools", "input_messages", "output_messages"))


def _entry(span: Span, request: Json, response: Json | None, model: Any, advice: str) -> LogEntry:
    if response is None and span.has_failed:
        response = FAILED
    return LogEntry(request, response, model, span.identity, span.trace, advice)


def _genai_turn(turn: Json) -> Json:
    """As a message of Chat Completions. Its parts are read as that format's are."""
    if "parts" not in turn:
        return turn

    content = [{"text": part.get("content"), **part} if part.get("type") == "text" else part for part in turn["parts"]]
    rest = {key: value for key, value in turn.items() if key != "parts"}
    return {"role": "assistant", **rest, "content": content}


def _numbered_functions(attributes: Json) -> list[Json]:
    functions = at(attributes, "llm", "request", "functions") or ()
    return [{**function, "parameters": at(function, "parameters")} for function in functions]


def _openinference_turn(entries: list[Json]) -> Json:
    """One message of Chat Completions. A reply of the Responses API is recorded as a message for each item."""
    turn: Json = {"role": "assistant", "content": [], "tool_calls": []}
    for entry in entries:
        message = dict(entry["message"])
        if text := message.pop("content", None):
            turn["content"].append({"type": "text", "text": text})
        turn["content"] += [part["message_content"] for part in message.pop("contents", None) or ()]
        turn["tool_calls"] += [call["tool_call"] for call in message.pop("tool_calls", None) or ()]
        if name := message.pop("function_call_name", None):
            turn["tool_calls"].append({"name": name, "arguments": message.pop("function_call_arguments_json", None)})
        turn |= message
    return turn


def _pairs(pairs: list[Any]) -> Json:
    """OTLP and Jaeger list attributes as keys and values."""
    return {pair["key"]: _plain(pair["value"]) if len(pair) > 1 else None for pair in pairs}


def _plain(value: Any) -> Any:
    """OTLP wraps each value in the name of its type."""
    match value:
        case {"arrayValue": {"values": items}}:
            return [_plain(item) for item in items]
        case {"kvlistValue": {"values": pairs}}:
            return _pairs(pairs)
        case dict() if len(value) <= 1 and all(key.endswith("Value") for key in value):
            return next(iter(value.values()), None)
        case _:
            return value


def _nested(value: Any) -> Any:
    """Exports give the same attributes flat, nested, or partly each."""
    if isinstance(value, list):
        return [_nested(item) for item in value]
    if not isinstance(value, dict):
        return value

    branches: dict[str, Json] = {}
    result = {}
    for key, item in value.items():
        head, _, rest = key.partition(".")
        if rest:
            branches.setdefault(head, {})[rest] = item
        else:
            result[head] = item if head in _KEPT_WHOLE else _nested(decoded(item) if head == "tools" else item)
    result |= {head: _nested(branch) for head, branch in branches.items()}

    if not (result and all(key.isdecimal() for key in result)):
        return result

    items = [result[key] for key in sorted(result, key=int)]
    has_gap = max(map(int, result)) >= len(items)  # as a limit on attributes leaves, which no reader may pass over
    return [None, *items] if has_gap else items
