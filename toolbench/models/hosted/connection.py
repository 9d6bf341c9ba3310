"""One provider's SDK client. The key is known here and nowhere else."""

import json
import os
from collections import deque
from collections.abc import Callable
from functools import cached_property
from typing import Any
from urllib.parse import unquote, urlsplit

import httpx2

from toolbench.core.errors import InputError, RequestError, needs_extra
from toolbench.core.files import tamed
from toolbench.core.keys import check_key, redacted
from toolbench.core.types import Json
from toolbench.models.base import ModelOptions
from toolbench.models.hosted.failures import failure
from toolbench.models.hosted.providers import PROVIDERS, Provider

DEFAULT_TIMEOUT = 300.0
_SHORTEST_REAL_KEY = 12  # a placeholder such as "none" could be part of an honest reply


class Connection:
    def __init__(self, provider: Provider, options: ModelOptions, key: str | None) -> None:
        self._provider = provider
        self._url = _base_url(provider, options.base_url)
        keys = (key, *map(os.environ.get, provider.key_variables))
        self._key = next((found.strip() for found in keys if found and found.strip()), "")
        parts = urlsplit(self._url)
        self.location = parts._replace(netloc=parts.netloc.rpartition("@")[2], query="", fragment="").geturl()
        self._secrets = (self._key, unquote(parts.password or ""))
        self._timeout = options.timeout or DEFAULT_TIMEOUT
        # A client for each request in flight, because a shared one checks all its connections on every request.
        self._idle: deque[Any] = deque()

    def open(self) -> None:
        self._idle.append(self._take_client())

    @cached_property
    def _new_client(self) -> Callable[[], Any]:
        provider = self._provider
        if provider.domain and not self._key:
            raise InputError(f"{provider.name}: needs a key; set {' or '.join(provider.key_variables)}")
        check_key(self._key, f"the key for {provider.name}:")
        sdk: Any
        if provider.wire == "messages":
            with needs_extra("anthropic", "An anthropic: model"):
                import anthropic as sdk
            client_type = sdk.Anthropic
        else:
            import openai as sdk

            client_type = sdk.OpenAI
        self._sdk, self._headers = sdk, dict.fromkeys(self._headers_to_omit(), sdk.Omit())
        if self._key and provider.wire != "messages":
            self._headers["Authorization"] = f"Bearer {self._key}"
        parts, tls = urlsplit(self._url), httpx2.create_ssl_context()
        return lambda: client_type(
            api_key=self._key or "unused",
            base_url=parts._replace(query="", fragment="").geturl(),
            default_query=dict(httpx2.QueryParams(parts.query)),
            max_retries=0,
            timeout=httpx2.Timeout(self._timeout, connect=min(self._timeout, 10)),
            # A redirect would take the key to a host that the user never named.
            http_client=sdk.DefaultHttpxClient(follow_redirects=False, verify=tls),
        )

    def post(self, path: str, content: bytes) -> Json:
        """The body comes encoded, because the SDK would first search a dictionary for files."""
        client = self._take_client()
        options = {"headers": self._headers}
        try:
            response = client.post(path, content=content, cast_to=httpx2.Response, options=options)
        except self._sdk.APIStatusError as error:
            response = error.response
        except (self._sdk.APIError, httpx2.HTTPError) as error:
            cause = redacted(str(error.__cause__ or error) or type(error).__name__, self._secrets)
            raise RequestError(f"no answer from {self.location}: {cause}", "retry") from None
        finally:
            self._idle.append(client)
        try:
            text = response.text
        except httpx2.StreamError:
            text = ""
        try:
            value = tamed(json.loads(redacted(text, self._secrets, _SHORTEST_REAL_KEY)))
        except (ValueError, RecursionError):
            value = None
        if not response.is_success or not isinstance(value, dict) or value.get("error"):
            raise failure(response.status_code, redacted(text, self._secrets), response.headers)
        return value

    def _take_client(self) -> Any:
        try:
            return self._idle.pop()
        except IndexError:
            return self._new_client()

    def _headers_to_omit(self) -> list[str]:
        """The openai SDK takes these from OpenAI's own variables, whichever host it talks to."""
        if self._provider.wire != "chat":
            return []
        custom = [line.partition(":")[0].strip() for line in os.environ.get("OPENAI_CUSTOM_HEADERS", "").splitlines()]
        return [*filter(None, custom), "OpenAI-Organization", "OpenAI-Project", "Authorization"]


def _base_url(provider: Provider, given: str | None) -> str:
    from_variable = not given and provider.url_variable and os.environ.get(provider.url_variable)
    url, source = given or from_variable or provider.base_url, provider.url_variable if from_variable else "--base-url"
    if not url:
        raise InputError(f"{provider.name}: needs --base-url, such as http://localhost:8000/v1")
    try:
        parts = urlsplit(url)
        host, _ = parts.hostname, parts.port
    except ValueError:
        host = None
    if not host or parts.scheme not in ("http", "https"):
        raise InputError(f"{source} should be an http or https address, such as http://localhost:8000/v1")
    owner = next((row for row in PROVIDERS.values() if row.domain and f".{host}".endswith(f".{row.domain}")), provider)
    if owner is not provider and provider.name != "compat":
        raise InputError(
            f"{source} is {owner.name}'s host, which must not get {provider.name}'s key; use {owner.name}:"
        )
    if provider.wire == "messages":  # this SDK adds the version itself
        return parts._replace(path=parts.path.rstrip("/").removesuffix("/v1")).geturl()
    return parts._replace(path=parts.path.rstrip("/").removesuffix("/chat/completions")).geturl()
