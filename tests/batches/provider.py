"""The batch endpoints of OpenAI and Anthropic, on the scripted server. The SDKs' own types check what it says."""

import json
import re
from collections import Counter
from dataclasses import dataclass, field
from datetime import UTC, datetime

import anthropic.types.messages
import openai.types
from aiohttp import web

from tests.server import Request, Server, written

EPOCH = 1_000_000_000  # its clock is far from ours
PAGE = 2


@dataclass
class Batch:
    id: str
    wire: str
    created: int
    requests: dict
    size: int = 0  # in bytes
    metadata: dict | None = None
    state: str = "running"
    results: dict = field(default_factory=dict)  # for the requests that ran
    cause: str | None = None
    hidden_for: int = 0  # listings


class Provider(Server):
    def __init__(self):
        self.batches, self.files, self.calls = [], {}, []
        self.ends_at_once = False
        self.most_bytes = float("inf")
        self.refuse = lambda step: None  # an error in place of the step
        self.garble = lambda step: None  # an error once the step is done
        self.edit_results = lambda lines: lines
        super().__init__()

    def add_routes(self, router):
        router.add_post("/v1/files", self._step("upload", self._upload))
        router.add_get("/v1/files/{id}/content", self._step("download", self._download))
        router.add_get("/v1/messages/batches/{id}/results", self._step("download", self._download))
        for path in ("/v1/batches", "/v1/messages/batches"):
            router.add_post(path, self._step("create", self._create))
            router.add_get(path, self._step("list", self._list))
            router.add_get(path + "/{id}", self._step("retrieve", self._retrieve))

    def end(self, state="done", after=None, cause=None):
        """End every running batch, after so many of its requests."""
        for batch in self.batches:
            if batch.state == "running":
                ran = list(batch.requests.items())[:after]
                batch.results = {name: written(self.behave(request), request) for name, request in ran}
                batch.state, batch.cause = state, cause

    def add_foreign(self, wire, size):
        """Another user's batch."""
        body = {"model": "m", "tools": [{"name": "theirs"}], "messages": [{"role": "user", "content": "theirs"}]}
        return self._add(wire, {f"theirs-{number}": body for number in range(size)})

    @property
    def ours(self):
        return [batch for batch in self.batches if "theirs-0" not in batch.requests]

    @property
    def sizes(self):
        return [len(batch.requests) for batch in self.ours]

    @property
    def paid(self):
        """How often each query with its tools is paid for, or is waiting to be."""
        requests = list(self.requests)
        for batch in self.ours:
            answered = [name for name, result in batch.results.items() if result.status == 200]
            requests += [batch.requests[name] for name in (batch.requests if batch.state == "running" else answered)]
        return Counter((request.query, *request.tools) for request in requests)

    def bill(self, input_price, output_price):
        """For the batches, at half of these prices."""
        results = [result for batch in self.ours for result in batch.results.values() if result.status == 200]
        usages = [result.body["usage"] for result in results]
        return sum(use["input_tokens"] * input_price + use["output_tokens"] * output_price for use in usages) / 2e6

    def _step(self, name, act):
        async def handle(http):
            assert http.headers.get("x-api-key") or http.headers["authorization"].startswith("Bearer sk-")
            self.calls.append(name)
            fault = self.refuse(name)
            if not fault:
                response = await act(http)
                fault = self.garble(name)
            return web.json_response(fault.body, status=fault.status) if fault else response

        return handle

    async def _upload(self, http):
        form = await http.post()
        assert form["purpose"] == "batch"
        assert form["file"].filename.endswith(".jsonl")
        name = f"file-{len(self.files)}"
        with form["file"].file as file:
            self.files[name] = file.read()
        if len(self.files[name]) > self.most_bytes:
            raise web.HTTPRequestEntityTooLarge(self.most_bytes, len(self.files[name]))
        return web.json_response({"id": name, "object": "file"})

    async def _create(self, http):
        content = await http.read()
        order = json.loads(content)
        if _wire(http) == "messages":
            if len(content) > self.most_bytes:
                raise web.HTTPRequestEntityTooLarge(self.most_bytes, len(content))
            entries = [(entry["custom_id"], entry["params"]) for entry in order["requests"]]
        else:
            assert (order["endpoint"], order["completion_window"]) == ("/v1/responses", "24h")
            content = self.files[order["input_file_id"]]
            lines = [json.loads(line) for line in content.splitlines()]
            assert {(line["method"], line["url"]) for line in lines} == {("POST", order["endpoint"])}
            entries = [(line["custom_id"], line["body"]) for line in lines]

        assert len(dict(entries)) == len(entries)
        assert all(re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", name) for name, _ in entries)
        batch = self._add(_wire(http), dict(entries), size=len(content), metadata=order.get("metadata"))
        described = _described(batch)
        if self.ends_at_once:
            self.end()
        return web.json_response(described)

    def _add(self, wire, bodies, **more):
        requests = {
            name: Request(number, wire, body, {}, len(json.dumps(body)))
            for number, (name, body) in enumerate(bodies.items())
        }
        created = EPOCH + len(self.batches) // 2  # some share a second
        self.batches.append(Batch(f"batch_{len(self.batches)}", wire, created, requests, **more))
        return self.batches[-1]

    async def _list(self, http):
        batches = [batch for batch in reversed(self.batches) if batch.wire == _wire(http) and batch.hidden_for <= 0]
        for batch in self.batches:
            batch.hidden_for -= 1
        if after := http.query.get("after_id" if _wire(http) == "messages" else "after"):
            batches = batches[[batch.id for batch in batches].index(after) + 1 :]
        return web.json_response({"data": list(map(_described, batches[:PAGE])), "has_more": len(batches) > PAGE})

    async def _retrieve(self, http):
        return web.json_response(_described(self._batch(http.match_info["id"])))

    async def _download(self, http):
        name, _, part = http.match_info["id"].partition(".")
        batch = self._batch(name)
        assert batch.state != "running"
        if batch.wire == "messages":
            lines = [_anthropic_result(batch, name) for name in batch.requests]
        else:
            lines = [
                _openai_result(batch, name) for name in batch.requests if _has_reply(batch, name) == (part == "out")
            ]
        texts = [json.dumps(line, ensure_ascii=False) + "\n" for line in reversed(lines)]
        return web.Response(body="".join(self.edit_results(texts)).encode(), content_type="application/binary")

    def _batch(self, name):
        return next(batch for batch in self.batches if batch.id == name)


def _wire(http):
    return "messages" if "/messages/" in http.path else "responses"


def _has_reply(batch, name):
    return name in batch.results and batch.results[name].status == 200


def _described(batch):
    total = len(batch.requests)
    answered = sum(_has_reply(batch, name) for name in batch.requests)
    if batch.wire == "messages":
        return _anthropic_batch(batch, total, answered)

    has_files = batch.state not in ("running", "failed")
    described = {
        "id": batch.id,
        "object": "batch",
        "endpoint": "/v1/responses",
        "completion_window": "24h",
        "input_file_id": "file",
        "created_at": batch.created,
        "metadata": batch.metadata,
        "status": {"running": "validating", "done": "completed"}.get(batch.state, batch.state),
        "request_counts": {"total": total if has_files else 0, "completed": answered, "failed": 0},
        "output_file_id": f"{batch.id}.out" if answered else None,
        "error_file_id": f"{batch.id}.errors" if has_files and answered < total else None,
        "errors": batch.cause and {"object": "list", "data": [{"code": "failed", "message": batch.cause}]},
    }
    openai.types.Batch.model_validate(described)
    return described


def _anthropic_batch(batch, total, answered):
    counts = {"processing": 0, "canceled": 0, "expired": 0}
    rest = {"running": "processing", "cancelled": "canceled"}.get(batch.state, "expired")
    counts |= {rest: total - len(batch.results), "succeeded": answered, "errored": len(batch.results) - answered}
    created = datetime.fromtimestamp(batch.created, UTC).isoformat().replace("+00:00", "Z")
    described = {
        "id": batch.id,
        "type": "message_batch",
        "created_at": created,
        "expires_at": created,
        "processing_status": "in_progress" if batch.state == "running" else "ended",
        "request_counts": counts,
        "results_url": None,
    }
    anthropic.types.messages.MessageBatch.model_validate(described)
    return described


def _openai_result(batch, name):
    if result := batch.results.get(name):
        return {"custom_id": name, "response": {"status_code": result.status, "body": result.body}, "error": None}
    return {"custom_id": name, "response": None, "error": {"code": f"batch_{batch.state}", "message": "It never ran."}}


def _anthropic_result(batch, name):
    if _has_reply(batch, name):
        return {"custom_id": name, "result": {"type": "succeeded", "message": batch.results[name].body}}

    result = {"type": "canceled" if batch.state == "cancelled" else "expired"}
    if name in batch.results:
        result = {"type": "errored", "error": {"type": "error", **batch.results[name].body}}
    line = {"custom_id": name, "result": result}
    anthropic.types.messages.MessageBatchIndividualResponse.model_validate(line)
    return line
