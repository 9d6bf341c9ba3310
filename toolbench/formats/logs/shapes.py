"""The table of the shapes that tracing libraries write. Any other record is searched for a provider's bodies."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from toolbench.core.types import Json
from toolbench.formats.logs import platforms, spans
from toolbench.formats.logs.bodies import find_bodies
from toolbench.formats.logs.entry import LogEntry, decoded, may_hold_call


class LogShape(NamedTuple):
    name: str
    select: Callable[[Json], Any]  # what `read` needs of a record, or None if the record has another shape
    read: Callable[[Any], LogEntry | None]  # None for a step that is neither a model's nor a tool's


def _if(is_of_shape: Callable[[Json], bool]) -> Callable[[Json], Json | None]:
    return lambda record: record if is_of_shape(record) else None


def _read_span(span: spans.Span) -> LogEntry | None:
    """A span may follow several conventions, so the first that has its reply is taken."""
    entries = [read(span) for roots, read in _CONVENTIONS if span.attributes.keys() & roots]
    found = [entry for entry in entries if entry]
    answered = [entry for entry in found if entry.response is not None]
    return next(iter(answered or found), None)


_CONVENTIONS: tuple[tuple[set[str], Callable[[spans.Span], LogEntry | None]], ...] = (
    ({"gen_ai"}, spans.read_genai),
    ({"openinference", "llm"}, spans.read_openinference),
    ({"langfuse"}, lambda span: platforms.read_observation(spans.as_observation(span))),
)
SHAPES = (
    LogShape("span", spans.span_in, _read_span),
    LogShape("Langfuse observation", _if(platforms.is_observation), platforms.read_observation),
    LogShape("LangChain run", _if(platforms.is_run), platforms.read_run),
    LogShape("LiteLLM record", _if(platforms.is_payload), platforms.read_payload),
)

# The keys under which an export lists records.
_CONTAINERS = {
    *("resourceSpans", "scopeSpans", "resource_spans", "scope_spans", "batches", "spans"),
    *("resourceLogs", "scopeLogs", "logRecords"),
    *("data", "observations", "runs", "child_runs", "requests"),
}


def records_in(value: Any) -> Iterator[Any]:
    """The records on one line, or in one item of a file."""
    if isinstance(value, list) and not _is_pair(value):
        for item in value:
            yield from records_in(decoded(item))
        return

    keys = [key for key in value if key in _CONTAINERS and _lists_objects(value[key])] if type(value) is dict else []
    if not keys:
        yield value
        return

    rest = {key: item for key, item in value.items() if key not in keys}
    is_summary = "observations" in keys  # a Langfuse trace repeats their input and output
    if not is_summary and (may_hold_call(rest) or any(find_bodies(rest))):
        yield rest
    for key in keys:
        yield from records_in(value[key])


def _lists_objects(value: object) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], dict)


def _is_pair(items: list[Any]) -> bool:
    """A request with what came of it."""
    if len(items) != 2:
        return False
    request, response = find_bodies(items[:1])
    later_request, _ = find_bodies(items[1:])
    return bool(request) and not response and not later_request
