"""One provider's SDK client. The key is known here and nowhere else."""

import json
import os
import ssl
from collections import deque
from functools import cached_property
from importlib import import_module
from typing import Any
from urllib.parse import unquote, urlsplit

import httpx2

from toolbench.core.errors import InputError, RequestError, needs_extra
from toolbench.core.files import tamed
from toolbench.core.keys import check_key, redacted
from toolbench.core.types import Json
from toolbench.models.base import ModelOptions
from toolbench.models.hosted.address import base_url, without_secrets
from toolbench.models.hosted.failures import failure
from toolbench.models.hosted.providers import Provider

DEFAULT_TIMEOUT = 300.0
_SHORTEST_REAL_KEY = 12  # a placeholder such as "none" could be part of an honest reply


class Connection:
    def __init__(self, provider: Provider, options: ModelOptions, key: str | None) -> None:
        self._provider = provider
        self._url = base_url(provider, options.base_url)
        self.location = without_secrets(self._url)
        self._key = _find_key(provider, key)
        password = unquote(urlsplit(self._url).password or "")
        self._secrets = (self._key, password)
        self._timeout = options.timeout or DEFAULT_TIMEOUT
        # A client for each request in flight, because a shared one checks all its connections on every request.
        self._idle: deque[Any] = deque()

    def open(self) -> None:
        self._idle.append(self._take_client())

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()

    def post(self, path: str, content: bytes) -> Json:
        """The body comes encoded, because the SDK would first search a dictionary for files."""
        response = self._send(path, content)
        try:
            text = response.text
        except httpx2.StreamError:
            text = ""

        safe_text = redacted(text, self._secrets, _SHORTEST_REAL_KEY)
        try:
            value = tamed(json.loads(safe_text))
        except (ValueError, RecursionError):
            value = None
        if not response.is_success or not isinstance(value, dict) or value.get("error"):
            raise failure(response.status_code, redacted(text, self._secrets), response.headers)
        return value

    def _send(self, path: str, content: bytes) -> Any:
        client = self._take_client()
        try:
            return client.post(path, content=content, cast_to=httpx2.Response, options={"headers": self._headers})
        except self._sdk.APIStatusError as error:
            return error.response
        except (self._sdk.APIError, httpx2.HTTPError) as error:
            cause = str(error.__cause__ or error) or type(error).__name__
            raise RequestError(f"no answer from {self.location}: {redacted(cause, self._secrets)}", "retry") from None
        finally:
            self._idle.append(client)

    def _take_client(self) -> Any:
        try:
            return self._idle.pop()
        except IndexError:
            return self._new_client()

    def _new_client(self) -> Any:
        provider = self._provider
        if provider.domain and not self._key:
            raise InputError(f"{provider.name}: needs a key; set {' or '.join(provider.key_variables)}")
        check_key(self._key, f"the key for {provider.name}:")

        client_type = self._sdk.Anthropic if provider.wire == "messages" else self._sdk.OpenAI
        parts = urlsplit(self._url)
        return client_type(
            api_key=self._key or "unused",
            base_url=parts._replace(query="", fragment="").geturl(),
            default_query=dict(httpx2.QueryParams(parts.query)),
            max_retries=0,
            timeout=httpx2.Timeout(self._timeout, connect=min(self._timeout, 10)),
            # A redirect would take the key to a host that the user never named.
            http_client=self._sdk.DefaultHttpxClient(follow_redirects=False, verify=self._tls),
        )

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
