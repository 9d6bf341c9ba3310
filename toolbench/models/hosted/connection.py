"""One provider's SDK client. The key is known here and nowhere else."""

import json
import os
import ssl
from collections import deque
from collections.abc import Mapping
from functools import cached_property
from importlib import import_module
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import httpx2

from toolbench.core.errors import InputError, ReplyTimeoutError, RequestError, flag, needs_extra
from toolbench.core.files import tamed
from toolbench.core.keys import check_key, redacted
from toolbench.core.types import Json
from toolbench.models.base import ModelOptions
from toolbench.models.hosted.address import base_url, secrets_in, without_secrets
from toolbench.models.hosted.deadline import Deadline
from toolbench.models.hosted.failures import failure
from toolbench.models.hosted.providers import Provider

DEFAULT_TIMEOUT = 300.0
_SHORTEST_REAL_KEY = 12  # a placeholder such as "none" could be part of an honest reply


class _Line(NamedTuple):
    """For one request at a time."""

    client: Any
    deadline: Deadline


class Connection:
    def __init__(self, provider: Provider, options: ModelOptions, key: str | None) -> None:
        self._provider = provider
        self._url = base_url(provider, options.base_url)
        self.location = without_secrets(self._url)
        self._key = _find_key(provider, key)
        self._secrets = (self._key, *secrets_in(self._url))
        self._timeout = options.timeout or DEFAULT_TIMEOUT
        # A client for each request in flight, because a shared one checks all its connections on every request.
        self._idle: deque[_Line] = deque()

    def open(self) -> None:
        self._idle.append(self._take_line())

    def close(self) -> None:
        while self._idle:
            line = self._idle.pop()
            line.deadline.close()
            line.client.close()

    def post(self, path: str, content: bytes) -> Json:
        """The body comes encoded, because the SDK would first search a dictionary for files."""
        return self._object_in(self._send("post", path, {}, content=content))

    def get(self, path: str, query: Json | None = None) -> Json:
        return self._object_in(self._send("get", path, {"params": query or {}}))

    def upload(self, path: str, fields: Json, name: str, content: bytes) -> Json:
        options = {"headers": {"Content-Type": "multipart/form-data"}}
        return self._object_in(self._send("post", path, options, body=fields, files=[("file", (name, content))]))

    def download(self, path: str) -> str:
        response = self._send("get", path, {"headers": {"Accept": "application/binary"}})
        if not response.is_success:
            raise self._failure(response)
        return redacted(_text_of(response), self._secrets, _SHORTEST_REAL_KEY)

    def _object_in(self, response: Any) -> Json:
        safe_text = redacted(_text_of(response), self._secrets, _SHORTEST_REAL_KEY)
        try:
            value = tamed(json.loads(safe_text))
        except (ValueError, RecursionError):
            value = None
        if not response.is_success or not isinstance(value, dict) or value.get("error"):
            raise self._failure(response)
        return value

    def _failure(self, response: Any) -> RequestError:
        text = redacted(_text_of(response), self._secrets)
        error = failure(self._provider, response.status_code, text, response.headers)
        error.status = response.status_code
        return error

    def _send(self, method: str, path: str, options: Json, **body: object) -> Any:
        options = options | {"headers": self._headers | options.get("headers", {})}
        line = self._take_line()
        try:
            response = self._exchange(line, method, path, {"options": options, **body})
            if line.deadline.has_passed:  # a body with no stated length seems to end where it was cut
                raise self._too_slow()
        finally:
            line.deadline.stop()
            self._idle.append(line)
        return response

    def _exchange(self, line: _Line, method: str, path: str, arguments: Mapping[str, object]) -> Any:
        try:
            return getattr(line.client, method)(path, cast_to=httpx2.Response, **arguments)
        except self._sdk.APIStatusError as error:
            return error.response
        except (self._sdk.APIError, httpx2.HTTPError) as error:
            cause = error.__cause__ or error
            was_sent = not isinstance(cause, httpx2.ConnectError | httpx2.ConnectTimeout)
            if was_sent and (line.deadline.has_passed or isinstance(cause, httpx2.ReadTimeout)):
                raise self._too_slow() from None
            said = redacted(str(cause), self._secrets) or type(error).__name__
            raise RequestError(f"no answer from {self.location}: {said}", "retry") from None

    def _too_slow(self) -> ReplyTimeoutError:
        limit = f"{self._timeout:g} seconds, which {flag('timeout')} allows for a whole reply"
        return ReplyTimeoutError(f"no answer from {self.location}: timed out after {limit}", "retry")

    def _take_line(self) -> _Line:
        try:
            return self._idle.pop()
        except IndexError:
            return self._new_line()

    def _new_line(self) -> _Line:
        provider = self._provider
        if provider.domain and not self._key:
            raise InputError(f"{provider.name}: needs a key; set {' or '.join(provider.key_variables)}")
        check_key(self._key, f"the key for {provider.name}:")

        client_type = self._sdk.Anthropic if provider.wire == "messages" else self._sdk.OpenAI
        parts = urlsplit(self._url)
        deadline = Deadline(self._timeout)
        hooks = {"request": [deadline.start]}
        client = client_type(
            api_key=self._key or "unused",
            base_url=parts._replace(query="", fragment="").geturl(),
            default_query=dict(httpx2.QueryParams(parts.query)),
            max_retries=0,
            timeout=httpx2.Timeout(self._timeout, connect=min(self._timeout, 10)),
            # A redirect would take the key to a host that the user never named.
            http_client=self._sdk.DefaultHttpxClient(follow_redirects=False, verify=self._tls, event_hooks=hooks),
        )
        return _Line(client, deadline)

    @cached_property
    def _sdk(self) -> Any:
        if self._provider.wire != "messages":
            return import_module("openai")
        with needs_extra("anthropic", "An anthropic: model"):
            return import_module("anthropic")

    @cached_property
    def _tls(self) -> ssl.SSLContext:
        """Shared by the clients, since reading the certificates is slow."""
        return httpx2.create_ssl_context()

    @cached_property
    def _headers(self) -> dict[str, Any]:
        headers = {}
        if self._provider.wire == "chat":
            headers = dict.fromkeys(_openai_headers(), self._sdk.Omit())
        if self._key and self._provider.wire != "messages":
            headers["Authorization"] = f"Bearer {self._key}"
        return headers


def _text_of(response: Any) -> str:
    try:
        text: str = response.text
    except httpx2.StreamError:
        return ""
    return text


def _find_key(provider: Provider, given: str | None) -> str:
    from_variables = [os.environ.get(variable) for variable in provider.key_variables]
    for key in (given, *from_variables):
        if key and key.strip():
            return key.strip()
    return ""


def _openai_headers() -> list[str]:
    """The openai SDK takes these from OpenAI's own variables, whichever host it talks to."""
    lines = os.environ.get("OPENAI_CUSTOM_HEADERS", "").splitlines()
    custom = [line.partition(":")[0].strip() for line in lines]
    return [*filter(None, custom), "OpenAI-Organization", "OpenAI-Project", "Authorization"]
