"""Finding calls in a reply's text: Thought / Action, Hermes and Qwen, Llama, Mistral, Gemma and bare JSON."""

import ast
import re
from collections.abc import Collection
from dataclasses import replace
from itertools import islice

from toolbench.core.types import Call, Json, Reply
from toolbench.formats.call_arguments import UNREADABLE, leading_value, literal, make_call, python_expression

_NAME = r"[\w^][\w.^-]*"
_MARKER = re.compile(r"<tool_call>|<\|tool_call>|<\|python_tag\|>|\[TOOL_CALLS\]|(?=<function=)")
_LABEL_END = r"(?:[ _]?\d+)?[*_]{0,2}(?:[ \t]*[:：]|[ \t]*-|[ \t]*$)[*]{0,2}"
_ACTION = re.compile(rf"(?:^[ \t>#*_-]{{0,8}}(?:\d\. )?\**(?i:action){_LABEL_END}|(?<=[.!?] )Action:)", re.MULTILINE)
_INPUT = re.compile(rf"[*_]{{0,2}}action[ _]?input{_LABEL_END}", re.MULTILINE | re.IGNORECASE)
_THOUGHT = re.compile(r"^[ \t*]{0,8}thought\**[ \t]*[:-]\**", re.MULTILINE | re.IGNORECASE)
# After any of these the model is inventing results or turns, not making calls.
_INVENTED = re.compile(r"^\W{0,8}(observation|function|action result|user|assistant)\**:|End Action", re.M | re.I)
_ARGUMENT_KEYS = ("arguments", "parameters", "args", "input")


def with_text_calls(reply: Reply, offered: Collection[str]) -> Reply:
    """The reply with the calls found in its text, if it has no native ones. A mention in prose is not a call."""
    if reply.calls or reply.ending == "refused":
        return reply
    text = visible_text(reply.text)
    if reply.ending == "length":
        text = _without_cut_word(text)
    marker, action = _MARKER.search(text), _ACTION.search(text)
    calls: list[Call] | None
    if marker and not (action and action.start() < marker.start()):
        calls = _marked_calls(text)
    elif action:
        calls = _action_calls(text[action.start() :], offered)
    else:
        calls = _bare_calls(text, offered)
    if calls is None:
        return replace(reply, ending="length" if reply.ending == "length" else "malformed")
    return replace(reply, calls=tuple(calls))


def thought(reply: Reply) -> str:
    """What the model said besides its calls."""
    text = visible_text(reply.text)
    if reply.calls and reply.calls[0].from_text:
        starts = [match.start() for pattern in (_MARKER, _ACTION) if (match := pattern.search(text))]
        text = text[: min(starts, default=0)]
    return _THOUGHT.sub("", text, count=1).strip()


def visible_text(text: str) -> str:
    return text.replace("\r\n", "\n").rpartition("</think>")[2].partition("<think>")[0]


def first_object(text: str) -> Json | None:
    """The first JSON object in a reply, whatever prose or fence surrounds it."""
    text = visible_text(text)
    values = (leading_value(text[brace.start() :]) for brace in islice(re.finditer(r"\{", text), 20))
    return next((value for value in values if isinstance(value, dict)), None)


def _without_cut_word(text: str) -> str:
    """`map` at the very end of a cut reply may be the start of `map_v2`."""
    tail = re.match(r"[\w.^-]*", text[::-1])
    return text[: len(text) - tail.end()] if tail else text


def _text_call(name: str, arguments: object) -> Call:
    return make_call(name, arguments, from_text=True)


def _marked_calls(text: str) -> list[Call] | None:
    """None when the first call that was begun cannot be read."""
    calls: list[Call] = []
    for body in filter(None, (part.strip() for part in _MARKER.split(text)[1:])):
        found = _marked_call(re.split(r"</tool_call>|<tool_call\|>", body)[0].strip())
        if found is None and not calls:
            return None
        calls += found or []
    return calls if calls or _MARKER.split(text)[-1].strip() else None


def _marked_call(body: str) -> list[Call] | None:
    if match := re.match(rf"<function=({_NAME})>(.*?)(</function>|$)", body, re.DOTALL):
        pairs = [part.partition(">") for part in match[2].split("<parameter=")[1:]]
        values = {key: value.partition("</parameter>")[0].strip() for key, _, value in pairs}
        return [_text_call(match[1], values or match[2].strip())]
    if match := re.match(rf"call:({_NAME})(\{{.*)|({_NAME})(?:\[CALL_ID\]\w*)?\[ARGS\](.*)", body, re.DOTALL):
        return [_text_call(match[1] or match[3], match[2] or match[4])]
    if re.match(r"\[\s*\]", body):
        return []
    return _json_calls(body) or _python_calls(body) or None


def _json_calls(text: str, offered: Collection[str] | None = None) -> list[Call]:
    """With `offered`, nothing announced a call, so an object has to look like one."""
    value = leading_value(text)
    if value is None:  # cut or broken after the name
        match = re.match(r"""\[?\s*\{\s*(?:"type":\s*"function",\s*)?["']name["']\s*:\s*["']([^"']+)["']""", text)
        keyed = match and re.match(r"""\s*,\s*["'](?:arguments|parameters)["']\s*:\s*(.*)""", text[match.end() :], re.S)
        if match and (keyed or offered is None):
            return [_text_call(match[1], (keyed and keyed[1]) or text)]
        return []
    if isinstance(value, dict) and isinstance(value.get("tool_calls"), list):
        value = value["tool_calls"]
    calls = []
    for item in value if isinstance(value, list) else [value]:
        entry = item["function"] if isinstance(item, dict) and isinstance(item.get("function"), dict) else item
        if not isinstance(entry, dict) or not isinstance(name := entry.get("name"), str):
            continue
        keys = [key for key in _ARGUMENT_KEYS if key in entry]
        is_definition = "description" in entry and "arguments" not in entry
        if not is_definition and (offered is None or keys or (name in offered and len(entry) == 1)):
            calls.append(_text_call(name, entry[keys[0]] if keys else None))
    return calls


def _python_calls(text: str) -> list[Call]:
    try:
        tree = python_expression(text.strip())
        nodes = tree.elts if isinstance(tree, ast.List) else [tree]
        return [_python_call(node) for node in nodes if isinstance(node, ast.Call)]
    except UNREADABLE:
        return []


def _python_call(node: ast.Call) -> Call:
    try:
        arguments = None if node.args else {str(key.arg): literal(key.value) for key in node.keywords}
    except UNREADABLE:
        arguments = None
    return _text_call(ast.unparse(node.func), ast.unparse(node) if arguments is None else arguments)


def _bare_calls(text: str, offered: Collection[str]) -> list[Call]:
    calls: list[Call] = []
    for number, block in enumerate(text.split("```")):
        # A fenced block counts from its start; outside one, only a value that begins a line does.
        start = re.search(r"^[\w-]*\s*(?=[\[{])|^[\w-]*\n" if number % 2 else r"(?m)^[ \t]*(?=[\[{])", block)
        body = block[start.end() :].strip() if start else ""
        pythonic = _python_calls(body)
        calls += _json_calls(body, offered) or [call for call in pythonic if call.name in offered or body[0] == "["]
    return calls


def _action_calls(text: str, offered: Collection[str]) -> list[Call] | None:
    invented = _INVENTED.search(text)
    calls: list[Call] = []
    for step in _ACTION.split(text[: invented.start()] if invented else text)[1:]:
        action, arguments, *_ = [*_INPUT.split(_THOUGHT.split(step)[0]), ""]
        arguments = re.sub(r"^`+(json)?", "", arguments.strip()).rstrip("`").strip()
        if re.fullmatch(r"\W*(none|n/a|no action)\W*", action, re.IGNORECASE):
            return calls
        found = _named_action(action.strip() or arguments, arguments, offered)
        if not found:
            return calls or None
        calls += found
    return calls


def _named_action(action: str, arguments: str, offered: Collection[str]) -> list[Call]:
    line = re.sub(r"^```\w*\n", "", action).strip().partition("\n")[0]
    first = re.match(rf"[\s`'\"*\[<-]*(?:functions\.)?({_NAME})[`'\"*\]>]*(.*)", line)
    if first and (first[1].rstrip(".") in offered or not first[2].strip() or first[2].startswith("(")):
        inline = _python_calls(line.strip("`")) if first[2].startswith("(") and not arguments else []
        return [_text_call(first[1].rstrip("."), inline[0].raw_arguments if inline else arguments)]
    if calls := _marked_calls(action) if _MARKER.search(action) else _bare_calls(action, offered):
        return calls
    # "Action: I will call `x`" is a call, as long as it names one tool only.
    named = {word.rstrip(".") for word in re.findall(_NAME, line)}.intersection(offered)
    return [_text_call(named.pop(), arguments)] if len(named) == 1 else []
