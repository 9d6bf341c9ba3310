"""Made-up traffic for the tests of logs, and the ways in which a reply is streamed."""

import json
from pathlib import Path

from tests.server import _WRITERS, call
from toolbench.core.types import Message
from toolbench.models.hosted.model import _WIRES

GROUP = ["--group", "sea=tide_a,tide_b", "--no-figures"]
SCHEMA = {"type": "object", "properties": {"port": {"type": "string"}}}
ARGUMENTS = '{"port": "Oban"}'


def function(name):
    return {"name": name, "description": f"Tide times by {name}.", "parameters": SCHEMA}


def plan(size=80):
    """Numbers, orders and picks. Half go to each tool, and half to each position."""
    for number in range(size):
        order = ["tide_b", "tide_a"] if number % 2 else ["tide_a", "tide_b"]
        yield number, order, "tide_b" if number // 2 % 2 else "tide_a"


def bodies(number, order, pick, wire="chat"):
    """`pick` is a tool's name, or what the model says."""
    say = call(pick, ARGUMENTS) if isinstance(pick, str) else pick
    request = _WIRES[wire].body([Message("user", f"Tide {number}?")], [function(name) for name in order])
    return {"model": "m", **request}, {"id": f"reply-{number}", "model": "m", **_WRITERS[wire](say, 10)}


def text_of(records):
    return "".join((record if isinstance(record, str) else json.dumps(record)) + "\n" for record in records)


def log(records, name="log.jsonl"):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text_of(records))
    return path


def halves(text):
    return [text[: len(text) // 2], text[len(text) // 2 :]]


def chat_chunks(response):
    [choice] = response["choices"]
    deltas = [{"role": "assistant", "content": choice["message"]["content"]}]
    for index, entry in enumerate(choice["message"]["tool_calls"] or ()):
        deltas.append({"tool_calls": [{**entry, "index": index, "function": {**entry["function"], "arguments": ""}}]})
        for text in halves(entry["function"]["arguments"]):
            deltas.append({"tool_calls": [{"index": index, "function": {"arguments": text}}]})

    head = {"id": response["id"], "object": "chat.completion.chunk", "created": 1, "model": response["model"]}
    chunks = [{**head, "choices": [{"index": 0, "delta": delta, "finish_reason": None}]} for delta in deltas]
    last = {**head, "choices": [{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}]}
    return [*chunks, last, {**head, "choices": [], "usage": response["usage"]}]


def messages_chunks(response):
    chunks = [{"type": "message_start", "message": {**response, "content": [], "stop_reason": None}}, {"type": "ping"}]
    for index, block in enumerate(response["content"]):
        is_text = block["type"] == "text"
        empty = {"text": ""} if is_text else {"input": {}}
        chunks.append({"type": "content_block_start", "index": index, "content_block": {**block, **empty}})
        for text in halves(block["text"] if is_text else json.dumps(block["input"])):
            delta = (
                {"type": "text_delta", "text": text} if is_text else {"type": "input_json_delta", "partial_json": text}
            )
            chunks.append({"type": "content_block_delta", "index": index, "delta": delta})
        chunks.append({"type": "content_block_stop", "index": index})

    ending = {"type": "message_delta", "delta": {"stop_reason": response["stop_reason"]}, "usage": {"output_tokens": 9}}
    return [*chunks, ending, {"type": "message_stop"}]


def responses_chunks(response):
    chunks = [{"type": "response.created", "response": {**response, "status": "in_progress", "output": []}}]
    for index, item in enumerate(response["output"]):
        for step in ("added", "done"):
            chunks.append({"type": f"response.output_item.{step}", "output_index": index, "item": item})
    return [*chunks, {"type": "response.completed", "response": response}]


CHUNKS = {"chat": chat_chunks, "messages": messages_chunks, "responses": responses_chunks}


def sse(chunks):
    events = [f"event: {chunk['type']}\n" if "type" in chunk else "" for chunk in chunks]
    data = [f"{event}data: {json.dumps(chunk)}\n\n" for event, chunk in zip(events, chunks, strict=True)]
    return "".join(data) + ("" if events[0] else "data: [DONE]\n\n")


def shares(report):
    return {cluster["id"]: cluster["tool_share"] for cluster in report["clusters"]}


def warned(report):
    return " ".join(report["warnings"])


def assert_all_read(report, size=80):
    """As `plan` has it, with nothing in doubt."""
    [cluster] = report["clusters"]
    assert (cluster["tool_share"], cluster["position_share"]) == ({"tide_a": 0.5, "tide_b": 0.5}, [0.5, 0.5])
    assert (cluster["picks"], cluster["queries"], cluster["unread"]) == (size, size, 0), report["warnings"]
    assert report["settings"]["model"] == "m"
