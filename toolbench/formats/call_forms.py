"""Writing a call as a family of models does, for chat templates that cannot write one themselves."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from toolbench.core.types import Call, CallFrame, Json


@dataclass(frozen=True)
class CallForm:
    signs: tuple[str, ...]  # any of them, in a chat template or among a model's own tokens, shows the family
    frame: CallFrame
    write: Callable[[Sequence[Call]], str]


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _entry(call: Call) -> Json:
    return {"name": call.name, "arguments": call.arguments or {}}


def _json_list(calls: Sequence[Call]) -> str:
    return _json([_entry(call) for call in calls])


def _hermes(calls: Sequence[Call]) -> str:
    return "\n".join(f"<tool_call>\n{_json(_entry(call))}\n</tool_call>" for call in calls)


def _lfm(calls: Sequence[Call]) -> str:
    written = []
    for call in calls:
        arguments = [f"{key}={_json(value)}" for key, value in (call.arguments or {}).items()]
        written.append(f"{call.name}({', '.join(arguments)})")
    return f"<|tool_call_start|>[{', '.join(written)}]<|tool_call_end|>"


def _kimi(calls: Sequence[Call]) -> str:
    written = [
        f"<|tool_call_begin|>functions.{call.name}:{number}"
        f"<|tool_call_argument_begin|>{_json(call.arguments or {})}<|tool_call_end|>"
        for number, call in enumerate(calls)
    ]
    return f"<|tool_calls_section_begin|>{''.join(written)}<|tool_calls_section_end|>"


_AFTER_JSON_NAME = '", "arguments":'

HERMES = CallForm(("<tool_call>",), CallFrame('<tool_call>\n{"name": "', _AFTER_JSON_NAME), _hermes)

OUR_FORM = CallForm(
    (),
    CallFrame('<tool_call>[{"name": "', _AFTER_JSON_NAME),
    lambda calls: f"<tool_call>{_json_list(calls)}</tool_call>",
)
"""What our own prompt asks for, where a template has no place for tools."""

HARMONY = CallFrame("<|channel|>commentary to=functions.", " <|constrain|>json<|message|>")
"""As gpt-oss writes a call. Its template shows an earlier one with the recipient before the channel."""

CALL_FORMS = (
    CallForm(
        ("<|tool_call_start|>", "<|tool_list_start|>"),
        CallFrame("<|tool_call_start|>[", "("),
        _lfm,
    ),
    CallForm(  # Granite 3
        ("<|tool_call|>",),
        CallFrame('<|tool_call|>[{"name": "', _AFTER_JSON_NAME),
        lambda calls: f"<|tool_call|>{_json_list(calls)}",
    ),
    CallForm(
        ("<|tool_calls_section_begin|>",),
        CallFrame("<|tool_calls_section_begin|><|tool_call_begin|>functions.", ":"),
        _kimi,
    ),
    HERMES,
)
