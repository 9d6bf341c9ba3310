"""The table of syntaxes in which open models write a call, and the reading of a reply by it."""

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass

from toolbench.core.types import Call, Json
from toolbench.formats.call_arguments import NAME, leading_value, text_call, unread_call
from toolbench.formats.call_json import json_calls
from toolbench.formats.call_python import bare_python_calls, python_calls
from toolbench.formats.call_values import ArgumentTags, WrittenArguments, as_gemma, as_json


@dataclass(frozen=True)
class Syntax:
    """Patterns. Models mix their parts, so any row's head is read after any row's marker."""

    families: str
    marker: str  # what announces a call or a group of them; a lookahead, if the head does that itself
    end: str = ""
    head: str = ""  # the start of a call, with the group `name`; without it, JSON or Python follows the marker
    arguments: Callable[[WrittenArguments], Json | None] = as_json  # reads what follows the head


_NAME = rf"(?P<name>(?>{NAME}))"
_SPACE = r"(?:｜DSML｜ ?|\w+:)?"  # a tag's namespace
_SUFFIX = r"(?::\w+)?"  # Hunyuan's, on every tag

SYNTAXES = (
    Syntax("Hermes, Qwen 2.5 and 3, Granite 4, SmolLM", r"<tool_call>", r"</tool_call>"),
    Syntax("Granite 3, Phi-4", r"<\|tool_call\|>", r"<\|/tool_call\|>"),
    Syntax("Llama 3 and 4", r"<\|python_(?:tag|start)\|>", r"<\|python_end\|>"),
    Syntax("LFM2", r"<\|tool_call_start\|>", r"<\|tool_call_end\|>"),
    Syntax("Command", r"<\|START_ACTION\|>", r"<\|END_ACTION\|>"),
    Syntax("Nemotron Nano 2", r"<TOOLCALL>", r"</TOOLCALL>"),
    Syntax("GigaChat", r"<\|function_call\|>|function call<\|role_sep\|>", r"<\|message_sep\|>"),
    Syntax("Inkling", r"<\|content_invoke_tool_json\|>", r"<\|end_message\|>"),
    Syntax(
        "Olmo 3, MiniMax M1, Apriel, and other families' groups",
        rf"<{_SPACE}(?:tool_call|(?:tool_|function_|(?<= ))calls){_SUFFIX}>",
        rf"</{_SPACE}(?:tool_call|(?:tool_|function_|(?<= ))calls){_SUFFIX}>",
    ),
    Syntax(
        "Mistral",
        r"\[TOOL_CALLS\]",
        head=rf"{_NAME}(?:(?:\[CALL_ID\]\w*)?\[ARGS\]|\[CALL_ID\]|(?=\{{))",
    ),
    Syntax(
        "gpt-oss",
        r"<\|channel\|>\w+ (?=to=)|(?=\bto=functions\.)",
        r"<\|call\|>|<\|end\|>",
        head=rf"to=(?:functions\.)?{_NAME}(?:[^{{]{{0,80}}?<\|message\|>|[^{{]{{0,80}})",
    ),
    Syntax(
        "Gemma 4, FunctionGemma",
        r"<\|tool_call>|<start_function_call>",
        r"<tool_call\|>|<end_function_call>",
        head=rf"call:{_NAME}",
        arguments=as_gemma,
    ),
    Syntax(
        "Qwen 3.5 and Coder, Nemotron 3, Seed, Functionary 3.1",
        r"(?=<function=)",
        r"</function>",
        head=rf"<function={_NAME}>",
        arguments=ArgumentTags(r"<parameter=(?P<key>[^<>]*)>", r"</parameter>"),
    ),
    Syntax(
        "DeepSeek 3.2 and 4, MiniMax M2, Muse, MiniCPM",
        rf'(?=<(?:{_SPACE}invoke|function) name=")',
        rf"</{_SPACE}invoke>",
        head=rf'<(?:{_SPACE}invoke|function) name="{_NAME}">?',
        arguments=ArgumentTags(
            rf'<{_SPACE}param(?:eter)? name="(?P<key>[^"<>]*)"[^<>]*>', rf"</{_SPACE}param(?:eter)?>"
        ),
    ),
    Syntax(
        "DeepSeek 3, 3.1 and R1",
        r"<｜tool▁calls?▁begin｜>",
        r"<｜tool▁calls?▁end｜>",
        head=rf"(?:function<｜tool▁sep｜>(?!\{{))?+{_NAME}(?:<｜tool▁sep｜>|\s*```(?:json)?)",
    ),
    Syntax(
        "Kimi K2",
        r"<\|tool_call(?:s_section)?_begin\|>",
        r"<\|tool_call(?:s_section)?_end\|>",
        head=rf"(?:functions\.)?{_NAME}:\d+\s*<\|tool_call_argument_begin\|>",
    ),
    Syntax(
        "Kimi K3",
        r"(?=<\|open\|>call tool=)",
        r"<\|close\|>call",
        head=rf'<\|open\|>call tool="{_NAME}"[^<]*(?:<\|sep\|>)?',
        arguments=ArgumentTags(r'<\|open\|>argument key="(?P<key>[^"<]*)"[^<]*<\|sep\|>', r"<\|close\|>argument"),
    ),
    Syntax(
        "Solar",
        r"<\|tool_calls\|>|<\|tool_call:begin\|>",
        r"<\|tool_call:end\|>",
        head=rf"[\w-]*<\|tool_call:name\|>{_NAME}<\|tool_call:args\|>",
    ),
    Syntax(
        "GLM, Ling, Laguna, Hunyuan",
        r"<tool_call>",
        r"</tool_call>",
        head=rf"{_NAME}(?:<tool_sep{_SUFFIX}>)?\s*+(?=<arg_|\Z)",
        arguments=ArgumentTags(
            rf"<arg_key{_SUFFIX}>(?P<key>[^<]*)</arg_key{_SUFFIX}>\s*<arg_value{_SUFFIX}>", rf"</arg_value{_SUFFIX}>"
        ),
    ),
)

MARKER = re.compile("|".join(syntax.marker for syntax in SYNTAXES))
"""What announces a call."""

_END = re.compile("|".join(syntax.end for syntax in SYNTAXES if syntax.end))
_HEADS = [(re.compile(syntax.head), syntax) for syntax in SYNTAXES if syntax.head]

# A fenced block counts from its start, after any language; outside one, only a value that begins a line does.
_FENCED_START = re.compile(r"^[\w-]*\s*(?=[\[{])|^[\w-]*\n")
_UNFENCED_START = re.compile(r"^[ \t]*(?=[\[{])", re.MULTILINE)


def marked_calls(text: str, schemas: Mapping[str, Json] | None = None, is_cut: bool = False) -> list[Call] | None:
    """The calls that follow markers. None when the first call that was begun cannot be read."""
    _, *sections = (section.strip() for section in MARKER.split(text))

    calls: list[Call] = []
    for number, section in enumerate(sections, 1):
        if not section:
            continue
        body, *after_end = _END.split(section, maxsplit=1)
        is_unfinished = is_cut and number == len(sections) and not after_end
        found = _calls_after_marker(body.strip(), schemas or {}, is_unfinished)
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
            calls += json_calls(body, offered) or bare_python_calls(body, offered)
    return calls


def _calls_after_marker(body: str, schemas: Mapping[str, Json], is_cut: bool) -> list[Call] | None:
    """None if the body is in no syntax that we know."""
    for pattern, syntax in _HEADS:
        if head := pattern.match(body):
            name = head["name"]
            written = WrittenArguments(body[head.end() :], schemas.get(name, {}), is_cut)
            arguments = syntax.arguments(written)
            if arguments is None:
                return [unread_call(name, written.text.strip())]
            return [text_call(name, arguments)]

    if leading_value(body) == []:
        return []
    return json_calls(body) or python_calls(body) or None
