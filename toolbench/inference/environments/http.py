"""One HTTP request on a model's behalf."""

import json
from dataclasses import dataclass
from typing import Any

import httpx2

from toolbench.core.files import tamed
from toolbench.core.keys import check_key, redacted

TIMEOUT = 15.0  # seconds, as in ToolBench
_MOST_BYTES = 4 * 2**20


@dataclass(frozen=True)
class HttpResponse:
    status: int
    value: Any  # the JSON, or else the text


class KeyedClient:
    """It follows no redirect, which would take the key elsewhere, and blanks the key in whatever comes back."""

    def __init__(self, key: str, key_name: str) -> None:
        self.key = key.strip()
        check_key(self.key, key_name)
        self._client = httpx2.Client(follow_redirects=False)

    def send(self, method: str, url: httpx2.URL, timeout: float = TIMEOUT, **parts: Any) -> HttpResponse:
        """Raises httpx2.HTTPError."""
        body = bytearray()
        with self._client.stream(method, url, timeout=timeout, **parts) as response:
            for chunk in response.iter_bytes():
                body += chunk
                if len(body) > _MOST_BYTES:
                    break

        text = self.redacted(body.decode(errors="replace"))
        return HttpResponse(response.status_code, _json_or_text(text))

    def redacted(self, text: str) -> str:
        return redacted(text, [self.key])


def web_address(text: str) -> httpx2.URL | None:
    try:
        url = httpx2.URL(text)
        is_web = url.host and url.scheme in ("http", "https")
    except httpx2.InvalidURL:
        return None
    return url if is_web else None


def _json_or_text(text: str) -> Any:
    try:
        return tamed(json.loads(text, parse_constant=str))
    except (ValueError, RecursionError):
        return text
