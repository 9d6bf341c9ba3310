"""The APIs themselves, as plain requests built from their definitions. No tool's code is run."""

import json
import re
from collections.abc import Iterable
from urllib.parse import quote

import httpx2

from toolbench.core.errors import InputError
from toolbench.core.types import Json
from toolbench.formats.toolbench.api import Target
from toolbench.inference.environments.base import ApiRequest, Environment, Observation, Status, failure
from toolbench.inference.environments.http import Client, Response, web_address

_SLOT = re.compile(r"\{([^{}]+)\}")
_WITH_BODY = ("POST", "PUT", "PATCH")
_STATUSES = {
    **dict.fromkeys([401, 403], Status.UNAUTHORIZED),
    **dict.fromkeys([500, 502, 503], Status.NOT_WORKING),
    **dict.fromkeys([408, 504], Status.TIMEOUT),
    429: Status.TOO_MANY_REQUESTS,
}


class Live(Environment):
    """With a key these are RapidAPI's, and without one the user's own."""

    def __init__(self, targets: Iterable[Target], key: str = "") -> None:
        self._client = Client(key, "the RapidAPI key")
        for target in targets:
            self._check(target)
        self.identity = {"kind": "rapidapi" if key else "own"}
        self.note = "Real APIs are called, so responses may differ from one strategy or day to the next."

    def respond(self, request: ApiRequest) -> Observation:
        api, known = request.target.api, request.target.api.parameters()
        if unknown := sorted(request.arguments.keys() - known.keys()):
            return failure(Status.MESSAGE_ERROR, detail=f"There is no parameter called {unknown[0]}.")
        given = {known[name].name: value for name, value in request.arguments.items() if value is not None}
        slots = {name: _plain(given.pop(name, "")) for name in dict.fromkeys(_SLOT.findall(api.url))}
        if unusable := [name for name, value in slots.items() if value in ("", ".", "..")]:
            return failure(Status.MESSAGE_ERROR, detail=f"The parameter {unusable[0]} needs a value.")
        method = str(api.method or "GET").upper()
        try:
            url = httpx2.URL(_SLOT.sub(lambda slot: quote(slots[slot[1]], safe=""), api.url))
            parts: Json = {"json": given} if method in _WITH_BODY else {}
            url = url if parts else url.copy_merge_params({name: _plain(value) for name, value in given.items()})
            keyed = {"X-RapidAPI-Key": self._client.key, "X-RapidAPI-Host": url.host} if self._client.key else {}
            return _observed(self._client.send(method, url, headers=keyed, **parts))
        except (httpx2.InvalidURL, ValueError):
            return failure(Status.MESSAGE_ERROR, detail="These arguments cannot be sent.")
        except httpx2.TimeoutException:
            return failure(Status.TIMEOUT, "live")
        except httpx2.HTTPError:
            return failure(Status.NOT_WORKING, "live")

    def _check(self, target: Target) -> None:
        name, text = f"{target.tool}/{target.api.name}", str(target.api.url or "")
        url = web_address(text)
        if not url or "{" in text.split("/")[2]:
            raise InputError(f"{name} has no usable url. Query files lack them, so give the tool tree")
        trusted = (url.scheme == "https" and url.host.endswith(".p.rapidapi.com")) or url.host == "127.0.0.1"
        if self._client.key and not trusted:
            raise InputError(f"{name} is at {url.host}, and the RapidAPI key goes only to https://*.p.rapidapi.com")


def _plain(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def _observed(response: Response) -> Observation:
    """By the status, not by words in the body: a good reply may well mention an error or the number 500."""
    value = response.value
    if 200 <= response.status < 300 and not (isinstance(value, dict) and value.get("error")):
        return Observation(Status.OK, value, source="live")
    if response.status in (401, 403) and "Invalid API key. Go to https://docs.rapidapi.com" in str(value):
        raise InputError("RapidAPI rejects the key")
    if response.status == 403 and "subscribed" in str(value):
        return failure(Status.UNSUBSCRIBED, "live", value)
    return failure(_STATUSES.get(response.status, Status.MESSAGE_ERROR), "live", value)
