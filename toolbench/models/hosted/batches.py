"""The batch endpoints of OpenAI and Anthropic."""

import json
import re
from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from urllib.parse import quote

from toolbench.core.errors import RequestError
from toolbench.core.files import tamed
from toolbench.core.text import shorten
from toolbench.core.types import Case, Json, Reply
from toolbench.models.hosted.batch_api import BatchApi, BatchResult, BatchState, RemoteBatch
from toolbench.models.hosted.connection import Connection
from toolbench.models.hosted.failures import MISSHAPEN, failure
from toolbench.models.hosted.providers import Provider

_PAGE = 100
_ENVELOPE_BYTES = 1000  # kept free for what surrounds the entries
_LINE = re.compile(r"[^\n]+")  # splitlines would also cut at the separators that JSON allows in a text


class HostedBatches(BatchApi):
    _path: str
    _cursor: str

    def __init__(
        self,
        provider: Provider,
        connection: Connection,
        encode: Callable[[Case], bytes],
        read: Callable[[Case, Json | RequestError], Reply],
    ) -> None:
        self._provider = provider
        self._connection = connection
        self._encode = encode
        self._read = read

    def create(self, order: bytes) -> RemoteBatch:
        return self._described(self._connection.post(self._path, order))

    def retrieve(self, batch_id: str) -> RemoteBatch:
        return self._described(self._connection.get(f"{self._path}/{quote(batch_id, safe='')}"))

    def newest_first(self) -> Iterator[RemoteBatch]:
        query: Json = {"limit": _PAGE}
        while True:
            page = self._connection.get(self._path, query)
            if not isinstance(page.get("data"), list):
                raise _misshapen("a list of batches", page)

            batches = [self._described(raw) for raw in page["data"]]
            yield from batches
            if not (batches and page.get("has_more")):
                return
            query[self._cursor] = batches[-1].id

    def results(self, batch: RemoteBatch) -> Iterator[BatchResult]:
        for path in batch.result_paths:
            for line in _LINE.finditer(self._download(path)):
                if result := self._readable(line[0]):
                    yield result

    def reply(self, case: Case, answer: Json | RequestError) -> Reply:
        return self._read(case, answer)

    def _download(self, path: str) -> str:
        try:
            return self._connection.download(path)
        except RequestError as error:
            if error.status == 404:  # results are deleted after a month
                return ""
            raise

    def _readable(self, line: str) -> BatchResult | None:
        """A line that cannot be read shows as a request without a result."""
        with suppress(*MISSHAPEN, RecursionError):
            record = tamed(json.loads(line))
            return BatchResult(str(record["custom_id"]), self._answer(record))
        return None

    def _described(self, raw: Json) -> RemoteBatch:
        try:
            return self._batch(raw)
        except MISSHAPEN:
            raise _misshapen("a batch", raw) from None

    def _failure(self, status: int, body: object) -> RequestError:
        return failure(self._provider, status, json.dumps(body), {})

    @abstractmethod
    def _batch(self, raw: Json) -> RemoteBatch: ...

    @abstractmethod
    def _answer(self, record: Json) -> Json | RequestError | None: ...


_OPENAI_ENDPOINT = "/v1/responses"
_OPENAI_LABEL = "toolbias"
_OPENAI_ENDS: dict[str, BatchState] = {
    "completed": "done",
    "expired": "expired",
    "cancelled": "cancelled",
    "failed": "failed",
}
_QUEUE_LIMIT = re.compile(r"Limit: (\d[\d,]*) enqueued tokens")


class OpenAIBatches(HostedBatches):
    most_requests = 50_000
    most_bytes = 200_000_000 - _ENVELOPE_BYTES
    _path = "/batches"
    _cursor = "after"

    def entry(self, request_id: str, case: Case) -> bytes:
        fields = {"custom_id": request_id, "method": "POST", "url": _OPENAI_ENDPOINT}
        return _with_encoded(fields, "body", self._encode(case))

    def prepare(self, label: str, entries: Sequence[bytes]) -> bytes:
        content = b"\n".join([*entries, b""])
        file = self._connection.upload("/files", {"purpose": "batch"}, f"toolbias-{label}.jsonl", content)
        if not file.get("id"):
            raise _misshapen("a file", file)

        order = {
            "input_file_id": file["id"],
            "endpoint": _OPENAI_ENDPOINT,
            "completion_window": "24h",
            "metadata": {_OPENAI_LABEL: label},
        }
        return json.dumps(order).encode()

    def _batch(self, raw: Json) -> RemoteBatch:
        counts = raw.get("request_counts") or {}
        files = [raw.get("output_file_id"), raw.get("error_file_id")]
        errors = (raw.get("errors") or {}).get("data") or [{}]
        cause = str(errors[0].get("message") or errors[0].get("code") or "")
        queue_limit = _QUEUE_LIMIT.search(cause)
        return RemoteBatch(
            id=raw["id"],
            created=float(raw["created_at"]),
            state=_OPENAI_ENDS.get(raw["status"], "running"),
            size=int(counts.get("total") or 0),
            answered=int(counts.get("completed") or 0),
            label=(raw.get("metadata") or {}).get(_OPENAI_LABEL, ""),
            result_paths=tuple(f"/files/{quote(file, safe='')}/content" for file in files if file),
            cause=shorten(cause, 400),
            queue_tokens=int(queue_limit[1].replace(",", "")) if queue_limit else None,
        )

    def _answer(self, record: Json) -> Json | RequestError | None:
        if response := record.get("response"):
            status = response["status_code"]
            body: Json = response["body"]
            return body if status == 200 and not body.get("error") else self._failure(status, body)

        error = record["error"]
        if error.get("code") in ("batch_expired", "batch_cancelled"):
            return None
        return RequestError(shorten(f"{error.get('code')}: {error.get('message')}", 400), "skip")


# A result has no HTTP status. These are the ones that its error would have come with.
_ANTHROPIC_STATUSES = {
    "invalid_request_error": 400,
    "authentication_error": 401,
    "billing_error": 402,
    "permission_error": 403,
    "not_found_error": 404,
    "rate_limit_error": 429,
    "timeout_error": 504,
    "overloaded_error": 529,
}


class AnthropicBatches(HostedBatches):
    most_requests = 100_000
    most_bytes = 256_000_000 - _ENVELOPE_BYTES
    _path = "/v1/messages/batches"
    _cursor = "after_id"

    def entry(self, request_id: str, case: Case) -> bytes:
        return _with_encoded({"custom_id": request_id}, "params", self._encode(case))

    def prepare(self, label: str, entries: Sequence[bytes]) -> bytes:
        return b'{"requests":[%b]}' % b",".join(entries)

    def _batch(self, raw: Json) -> RemoteBatch:
        counts = raw["request_counts"]
        state: BatchState = "done"
        if raw["processing_status"] != "ended":
            state = "running"
        elif counts.get("canceled"):
            state = "cancelled"
        elif counts.get("expired"):
            state = "expired"

        return RemoteBatch(
            id=raw["id"],
            created=datetime.fromisoformat(raw["created_at"]).timestamp(),
            state=state,
            size=sum(counts.values()),
            answered=counts["succeeded"],
            result_paths=() if raw.get("archived_at") else (self._results_path(raw),),
        )

    def _results_path(self, raw: Json) -> str:
        """Behind a proxy the stated address is on another host, which must not get the key."""
        stated: str = raw.get("results_url") or ""
        if stated.startswith(f"{self._connection.location}/v1/"):
            return stated.removeprefix(self._connection.location)
        return f"{self._path}/{quote(raw['id'], safe='')}/results"

    def _answer(self, record: Json) -> Json | RequestError | None:
        result = record["result"]
        if result["type"] == "succeeded":
            return dict(result["message"])
        if result["type"] in ("expired", "canceled"):
            return None

        error = result["error"].get("error") or result["error"]
        return self._failure(_ANTHROPIC_STATUSES.get(error.get("type"), 500), error)


BATCH_APIS = {"responses": OpenAIBatches, "messages": AnthropicBatches}


def _with_encoded(fields: Json, name: str, value: bytes) -> bytes:
    """A JSON object with one more field, whose value is encoded already."""
    opening = json.dumps(fields, separators=(",", ":")).removesuffix("}")
    return f'{opening},"{name}":'.encode() + value + b"}"


def _misshapen(expected: str, raw: Json) -> RequestError:
    return RequestError(f"the server's answer is not {expected}: {shorten(json.dumps(raw), 200)}", "retry")
