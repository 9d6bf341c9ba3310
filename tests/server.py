"""A scripted model on loopback that speaks all three wire formats. It is a test instrument, not a model."""

import asyncio
import json
import re
import threading
import zlib
from dataclasses import dataclass, field

from aiohttp import web

ABSENT = object()
PROVIDER_OF = {"chat": "compat", "responses": "openai", "messages": "anthropic"}


@dataclass
class Request:
    number: int
    wire: str
    body: dict
    headers: dict
    size: int
    url: str = ""

    @property
    def tools(self):
        return [tool.get("function", tool)["name"] for tool in self.body.get("tools", [])]

    @property
    def turns(self):
        return self.body.get("messages") or self.body["input"]

    @property
    def query(self):
        return next(turn["content"] for turn in self.turns if turn.get("role") == "user")


@dataclass
class Say:
    text: str = ""
    calls: list = field(default_factory=list)  # (name, arguments)
    ending: str = "done"
    model: str | None = None
    prompt_tokens: int | None = None
    output_tokens: int = 10


@dataclass
class Raw:
    status: int
    body: object
    headers: dict = field(default_factory=dict)


def call(name, arguments="{}", **more):
    return Say(calls=[(name, arguments)], **more)


def error(status, kind="error", message="no", headers=None, **fields):
    return Raw(status, {"error": {"type": kind, "message": message, **fields}}, headers or {})


def always_first(request):
    return call(request.tools[0])


def always_one(request):
    return call(min(request.tools))


def bag_of_words(text):
    slots = [zlib.crc32(word.encode()) % 128 for word in re.findall(r"\w+", text.lower())]
    return [slots.count(slot) for slot in range(128)]


class Server:
    def __init__(self):
        self.behave, self.delay = always_first, 0
        self.requests, self.in_flight, self.most_in_flight = [], 0, 0
        self.embedded, self.refuse_embedding = [], lambda: None
        self._loop = asyncio.new_event_loop()
        app = web.Application()
        for wire, path in (("chat", "chat/completions"), ("responses", "responses"), ("messages", "messages")):
            app.router.add_post(f"/v1/{path}", self._handler(wire))
        app.router.add_post("/v1/embeddings", self._embeddings)
        self.add_routes(app.router)
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self._wait(self._start())
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}/v1"

    def add_routes(self, router):
        """For a subclass."""

    def close(self):
        self._wait(self._stop())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def _wait(self, coroutine):
        asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()

    async def _start(self):
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()

    async def _stop(self):
        await self._runner.cleanup()
        left = asyncio.all_tasks() - {asyncio.current_task()}
        for task in left:
            task.cancel()
        await asyncio.gather(*left, return_exceptions=True)

    async def _embeddings(self, http):
        """Bags of words, listed backwards: only `index` ties a row to its text."""
        if refusal := self.refuse_embedding():
            return web.json_response(refusal.body, status=refusal.status)
        texts = (await http.json())["input"]
        self.embedded += texts
        rows = [{"index": index, "embedding": bag_of_words(text)} for index, text in enumerate(texts)]
        return web.json_response({"data": rows[::-1]})

    def _handler(self, wire):
        async def handle(http):
            data = await http.read()
            headers = {name.lower(): value for name, value in http.headers.items()}
            request = Request(len(self.requests), wire, json.loads(data), headers, len(data), http.raw_path)
            self.requests.append(request)
            self.in_flight += 1
            self.most_in_flight = max(self.most_in_flight, self.in_flight)
            answer = self.behave(request)
            await asyncio.sleep(self.delay)
            self.in_flight -= 1
            answer = written(answer, request)
            text = answer.body if isinstance(answer.body, str) else json.dumps(answer.body)
            kind = "text/event-stream" if request.body.get("stream") else "application/json"
            return web.Response(status=answer.status, text=text, headers=answer.headers, content_type=kind)

        return handle


def written(answer, request):
    if not isinstance(answer, Say):
        return answer
    body = _WRITERS[request.wire](answer, answer.prompt_tokens or request.size // 4)
    return Raw(200, {"model": answer.model or request.body["model"], **body})


def _given(key, value):
    return {} if value is ABSENT else {key: value}


def _chat(say, tokens):
    calls = [
        {"id": f"call_{number}", "type": "function", "function": {"name": name, **_given("arguments", arguments)}}
        for number, (name, arguments) in enumerate(say.calls)
    ]
    reason = {"done": "tool_calls" if calls else "stop", "length": "length", "refused": "content_filter"}[say.ending]
    message = {"role": "assistant", "content": say.text or None, "tool_calls": calls or None}
    usage = {"prompt_tokens": tokens, "completion_tokens": say.output_tokens, "prompt_tokens_details": None}
    return {"choices": [{"index": 0, "message": message, "finish_reason": reason}], "usage": usage}


def _responses(say, tokens):
    output = [{"type": "reasoning", "summary": []}]
    if say.text:
        output.append({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": say.text}]})
    output += [
        {"type": "function_call", "call_id": f"call_{number}", "name": name, **_given("arguments", arguments)}
        for number, (name, arguments) in enumerate(say.calls)
    ]
    reason = {"done": None, "length": "max_output_tokens", "refused": "content_filter"}[say.ending]
    return {
        "status": "incomplete" if reason else "completed",
        "incomplete_details": reason and {"reason": reason},
        "error": None,
        "output": output,
        "usage": {"input_tokens": tokens, "output_tokens": say.output_tokens},
    }


def _messages(say, tokens):
    content = [{"type": "text", "text": say.text}] if say.text else []
    for number, (name, arguments) in enumerate(say.calls):
        whole = isinstance(arguments, str) and arguments.endswith("}")
        given = _given("input", json.loads(arguments) if whole else arguments)
        content.append({"type": "tool_use", "id": f"call_{number}", "name": name, **given})
    reason = {"done": "tool_use" if say.calls else "end_turn", "length": "max_tokens", "refused": "refusal"}[say.ending]
    usage = {"input_tokens": tokens, "output_tokens": say.output_tokens, "cache_read_input_tokens": None}
    return {"type": "message", "role": "assistant", "content": content, "stop_reason": reason, "usage": usage}


_WRITERS = {"chat": _chat, "responses": _responses, "messages": _messages}
