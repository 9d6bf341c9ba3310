"""The syntaxes in which models write a call: JSON, Python, and each family's own after its marker."""

import ast
import re
from collections.abc import Collection

from toolbench.core.types import Call, Json
from toolbench.formats.call_arguments import UNREADABLE, leading_value, literal, make_call, python_expression

NAME = r"[\w^][\w.^-]*"
"""The pattern of a tool's name."""

MARKER = re.compile(r"<tool_call>|<\|tool_call>|<\|python_tag\|>|\[TOOL_CALLS\]|(?=<function=)")
"""What announces a call."""

_END_MARKER = re.compile(r"</tool_call>|<tool_call\|>")
_FUNCTION_TAG = re.compile(rf"<function=(?P<name>{NAME})>(?P<arguments>.*?)(</function>|$)", re.DOTALL)
_GEMMA_CALL = re.compile(rf"call:(?P<name>{NAME})(?P<arguments>\{{.*)", re.DOTALL)
_MISTRAL_CALL = re.compile(rf"(?P<name>{NAME})(?:\[CALL_ID\]\w*)?\[ARGS\](?P<arguments>.*)", re.DOTALL)
_EMPTY_LIST = re.compile(r"\[\s*\]")

_JSON_NAME = re.compile(r"""\[?\s*\{\s*(?:"type":\s*"function",\s*)?["']name["']\s*:\s*["'](?P<name>[^"']+)["']""")
_JSON_ARGUMENTS = re.compile(r"""\s*,\s*["'](?:arguments|parameters)["']\s*:\s*(?P<arguments>.*)""", re.DOTALL)
_ARGUMENT_KEYS = ("arguments", "parameters", "args", "input")

# A fenced block counts from its start, after any language; outside one, only a value that begins a line does.
_FENCED_START = re.compile(r"^[\w-]*\s*(?=[\[{])|^[\w-]*\n")
_UNFENCED_START = re.compile(r"^[ \t]*(?=[\[{])", re.MULTILINE)


def text_call(name: str, arguments: object) -> Call:
    return make_call(name, arguments, from_text=True)


def marked_calls(text: str) -> list[Call] | None:
    """The calls that follow markers. None when the first call that was begun cannot be read."""
    _, *sections = (section.strip() for section in MARKER.split(text))

    calls: list[Call] = []
    for section in filter(None, sections):
        body = _END_MARKER.split(section)[0].strip()
        found = _calls_after_marker(body)
        if found is not None:
            calls += found
        elif not calls:
            return None

    ends_at_marker = not sections[-1]
    if ends_at_marker and not calls:
        return None
    return calls


def bare_calls(text: str, offered: Collection[str]) -> list[Call]:
    """The calls that nothing announces, in JSON or Python, inside or outside code fences."""
    calls: list[Call] = []
    for number, block in enumerate(text.split("```")):
        is_fenced = number % 2 == 1
        start = (_FENCED_START if is_fenced else _UNFENCED_START).search(block)
        if start:
            body = block[start.end() :].strip()
            calls += _json_calls(body, offered) or _bare_python_calls(body, offered)
    return calls


def python_calls(text: str) -> list[Call]:
    """From `name(key=value)`, or a list of such."""
    try:
        expression = python_expression(text.strip())
        nodes = expression.elts if isinstance(expression, ast.List) else [expression]
        return [_python_call(node) for node in nodes if isinstance(node, ast.Call)]
    except UNREADABLE:
        return []


def _calls_after_marker(body: str) -> list[Call] | None:
    """None if the body is in no syntax that we know."""
    if match := _FUNCTION_TAG.match(body):
        written = match["arguments"]
        arguments = _parameter_tags(written) or written.strip()
        return [text_call(match["name"], arguments)]

    if match := _GEMMA_CALL.match(body) or _MISTRAL_CALL.match(body):
        return [text_call(match["name"], match["arguments"])]

    if _EMPTY_LIST.match(body):
        return []
    return _json_calls(body) or python_calls(body) or None


def _parameter_tags(text: str) -> dict[str, str]:
    """From Qwen's <parameter=name>value</parameter>."""
    arguments = {}
    for tag in text.split("<parameter=")[1:]:
        name, _, rest = tag.partition(">")
        value, _, _ = rest.partition("</parameter>")
        arguments[name] = value.strip()
    return arguments


def _json_calls(text: str, offered: Collection[str] | None = None) -> list[Call]:
    """With `offered`, nothing announced a call, so an object has to look like one."""
    value = leading_value(text)
    if value is None:
        return _broken_json_call(text, is_announced=offered is None)

    calls = []
    for entry in _json_entries(value):
        if _is_call(entry, offered):
            arguments = next((entry[key] for key in _ARGUMENT_KEYS if key in entry), None)
            calls.append(text_call(entry["name"], arguments))
    return calls


def _broken_json_call(text: str, is_announced: bool) -> list[Call]:
    """JSON that is cut or broken after the name still shows which tool was picked."""
    named = _JSON_NAME.match(text)
    if not named:
        return []

    keyed = _JSON_ARGUMENTS.match(text, named.end())
    if keyed:
        return [text_call(named["name"], keyed["arguments"] or text)]
    if is_announced:
        return [text_call(named["name"], text)]
    return []


def _json_entries(value: object) -> list[Json]:
    """The objects that may be calls, out of any list and any of Chat Completions' wrappers."""
    if isinstance(value, dict) and isinstance(value.get("tool_calls"), list):
        value = value["tool_calls"]
    items = value if isinstance(value, list) else [value]

    entries = []
    for item in items:
        if isinstance(item, dict):
            function = item.get("function")
            entries.append(function if isinstance(function, dict) else item)
    return entries


def _is_call(entry: Json, offered: Collection[str] | None) -> bool:
    name = entry.get("name")
    is_definition = "description" in entry and "arguments" not in entry
    if not isinstance(name, str) or is_definition:
        return False

    if offered is None or any(key in entry for key in _ARGUMENT_KEYS):
        return True
    return name in offered and len(entry) == 1


def _bare_python_calls(body: str, offered: Collection[str]) -> list[Call]:
    """A list of calls is a model's format. A single one may be any line of code, unless it names a tool."""
    calls = python_calls(body)
    if body.startswith("["):
        return calls
    return [call for call in calls if call.name in offered]


def _python_call(node: ast.Call) -> Call:
    name = ast.unparse(node.func)
    arguments = _keyword_arguments(node)
    if arguments is None:
        return text_call(name, ast.unparse(node))
    return text_call(name, arguments)


def _keyword_arguments(node: ast.Call) -> Json | None:
    """None unless every argument is named, and a literal."""
    if node.args:
        return None
    try:
        return {str(keyword.arg): literal(keyword.value) for keyword in node.keywords}
    except UNREADABLE:
        return None
