"""Scripted replies with every field that a framework checks, as a stream if the request asks for one."""

import json

from tests.server import Raw

ARGUMENTS = '{"query": "tides"}'
TEXT = "Done."


def reply(request, tool=None):
    """A call of `tool`, or else some text."""
    write_body, write_events = _WRITERS[request.wire]
    body = {"id": f"reply_{request.number}", "model": "m", **write_body(tool, f"call_{request.number}")}
    if not request.body.get("stream"):
        return Raw(200, body)

    lines = []
    for event in write_events(body):
        if "type" in event:
            lines.append(f"event: {event['type']}\n")
        lines.append(f"data: {json.dumps(event)}\n\n")
    if request.wire == "chat":
        lines.append("data: [DONE]\n\n")
    return Raw(200, "".join(lines))


def results(request):
    """The texts of the conversation's tool results."""
    found = []
    for turn in [] if isinstance(request.turns, str) else request.turns:
        blocks = turn["content"] if isinstance(turn.get("content"), list) else []
        found += [block.get("content") for block in blocks if block.get("type") == "tool_result"]
        if turn.get("role") == "tool" or turn.get("type") == "function_call_output":
            found.append(turn.get("content") or turn["output"])
    return list(map(str, found))


def persistent(request):
    """Calls the first tool that it has not tried, until a result says "found". With none left it gives up."""
    if any("found" in result for result in results(request)):
        return reply(request)
    history = json.dumps(request.turns)
    untried = [name for name in request.tools if f'"name": "{name}"' not in history]
    return reply(request, next(iter(untried), None))


def _chat_body(tool, call_id):
    message = {"role": "assistant", "content": TEXT}
    if tool:
        call = {"id": call_id, "type": "function", "function": {"name": tool, "arguments": ARGUMENTS}}
        message = {"role": "assistant", "content": None, "tool_calls": [call]}
    choice = {"index": 0, "message": message, "finish_reason": "tool_calls" if tool else "stop"}
    usage = {"prompt_tokens": 9, "completion_tokens": 1, "total_tokens": 10}
    return {"object": "chat.completion", "created": 1, "choices": [choice], "usage": usage}


def _chat_events(body):
    [choice] = body["choices"]
    deltas = [choice["message"]]
    for call in choice["message"].get("tool_calls", ()):
        opening = {**call, "index": 0, "function": {**call["function"], "arguments": ""}}
        rest = {"index": 0, "function": {"arguments": ARGUMENTS}}
        deltas = [{"role": "assistant", "tool_calls": [opening]}, {"tool_calls": [rest]}]

    chunk = {**body, "object": "chat.completion.chunk", "usage": None}
    for delta in deltas:
        yield {**chunk, "choices": [{"index": 0, "delta": delta, "finish_reason": None}]}
    yield {**chunk, "choices": [{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}]}


def _responses_body(tool, call_id):
    item = {"type": "message", "role": "assistant", "content": [_output_text(TEXT)]}
    if tool:
        item = {"type": "function_call", "call_id": call_id, "name": tool, "arguments": ARGUMENTS}
    usage = {
        "input_tokens": 9,
        "output_tokens": 1,
        "total_tokens": 10,
        "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
        "output_tokens_details": {"reasoning_tokens": 0},
    }
    return {
        "object": "response",
        "created_at": 1,
        "status": "completed",
        "output": [{"id": f"item_{call_id}", "status": "completed", **item}],
        "usage": usage,
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
    }


def _output_text(text):
    return {"type": "output_text", "text": text, "annotations": []}


def _responses_events(body):
    [item] = body["output"]
    place = {"output_index": 0, "item_id": item["id"]}
    if item["type"] == "function_call":
        empty = {**item, "arguments": ""}
        middle = [("function_call_arguments.delta", {**place, "delta": ARGUMENTS})]
    else:
        empty = {**item, "content": []}
        middle = [
            ("content_part.added", {**place, "content_index": 0, "part": _output_text("")}),
            ("output_text.delta", {**place, "content_index": 0, "delta": TEXT, "logprobs": []}),
        ]

    events = [
        ("created", {"response": {**body, "status": "in_progress", "output": [], "usage": None}}),
        ("output_item.added", {"output_index": 0, "item": empty}),
        *middle,
        ("output_item.done", {"output_index": 0, "item": item}),
        ("completed", {"response": body}),
    ]
    for number, (kind, fields) in enumerate(events):
        yield {"type": f"response.{kind}", "sequence_number": number, **fields}


def _messages_body(tool, call_id):
    block = {"type": "text", "text": TEXT}
    if tool:
        block = {"type": "tool_use", "id": call_id, "name": tool, "input": json.loads(ARGUMENTS)}
    return {
        "type": "message",
        "role": "assistant",
        "content": [block],
        "stop_reason": "tool_use" if tool else "end_turn",
        "stop_sequence": None,
        "usage": {"input_tokens": 9, "output_tokens": 1},
    }


def _messages_events(body):
    [block] = body["content"]
    if block["type"] == "tool_use":
        empty, delta = {**block, "input": {}}, {"type": "input_json_delta", "partial_json": ARGUMENTS}
    else:
        empty, delta = {**block, "text": ""}, {"type": "text_delta", "text": TEXT}

    yield {"type": "message_start", "message": {**body, "content": [], "stop_reason": None}}
    yield {"type": "content_block_start", "index": 0, "content_block": empty}
    yield {"type": "content_block_delta", "index": 0, "delta": delta}
    yield {"type": "content_block_stop", "index": 0}
    ending = {"stop_reason": body["stop_reason"], "stop_sequence": None}
    yield {"type": "message_delta", "delta": ending, "usage": {"output_tokens": 1}}
    yield {"type": "message_stop"}


_WRITERS = {
    "chat": (_chat_body, _chat_events),
    "responses": (_responses_body, _responses_events),
    "messages": (_messages_body, _messages_events),
}
