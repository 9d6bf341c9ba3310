"""The APIs themselves, as plain requests built from their definitions. No tool's code is run."""

import json
import re
from collections.abc import Iterable
from urllib.parse import quote

import httpx2

from toolbench.core.errors import InputError
from toolbench.core.types import Json
from toolbench.formats.toolbench.api import Api, Target
from toolbench.inference.environments.base import ApiRequest, Environment, Observation, Status, failure
from toolbench.inference.environments.http import HttpResponse, KeyedClient, web_address

_SLOT = re.compile(r"\{([^{}]+)\}")
_WITH_BODY = ("POST", "PUT", "PATCH")
_STATUSES = {
    401: Status.UNAUTHORIZED,
    403: Status.UNAUTHORIZED,
    408: Status.TIMEOUT,
    429: Status.TOO_MANY_REQUESTS,
    500: Status.NOT_WORKING,
    502: Status.NOT_WORKING,
    503: Status.NOT_WORKING,
    504: Status.TIMEOUT,
}


class Live(Environment):
    """With a key these are RapidAPI's, and without one the user's own."""

    def __init__(self, targets: Iterable[Target], key: str = "") -> None:
        self._client = KeyedClient(key, "the RapidAPI key")
        for target in targets:
            self._check(target)
        self.identity = {"kind": "rapidapi" if key else "own"}
        self.note = "Real APIs are called, so responses may differ from one strategy or day to the next."

    def respond(self, request: ApiRequest) -> Observation:
        api = request.target.api
        parameters = api.parameters()
        if unknown := request.arguments.keys() - parameters.keys():
            return failure(Status.MESSAGE_ERROR, detail=f"There is no parameter called {min(unknown)}.")

        # Under the API's own names. Those that the path has slots for go there.
        given = {parameters[name].name: value for name, value in request.arguments.items() if value is not None}
        in_path = {name: _plain(given.get(name, "")) for name in _SLOT.findall(api.url)}
        others = {name: value for name, value in given.items() if name not in in_path}
        for name, value in in_path.items():
            if value in ("", ".", ".."):
                return failure(Status.MESSAGE_ERROR, detail=f"The parameter {name} needs a value.")

        try:
            return _observed(self._send(api, in_path, others))
        except (httpx2.InvalidURL, ValueError):
            return failure(Status.MESSAGE_ERROR, detail="These arguments cannot be sent.")
        except httpx2.TimeoutException:
            return failure(Status.TIMEOUT, "live")
        except httpx2.HTTPError:
            return failure(Status.NOT_WORKING, "live")

    def _send(self, api: Api, in_path: dict[str, str], others: Json) -> HttpResponse:
        method = str(api.method or "GET").upper()
        address = _SLOT.sub(lambda slot: quote(in_path[slot[1]], safe=""), api.url)
        url = httpx2.URL(address)

        key = self._client.key
        headers = {"X-RapidAPI-Key": key, "X-RapidAPI-Host": url.host} if key else {}
        if method in _WITH_BODY:
            return self._client.send(method, url, headers=headers, json=others)
        query = {name: _plain(value) for name, value in others.items()}
        return self._client.send(method, url.copy_merge_params(query), headers=headers)

    def _check(self, target: Target) -> None:
        name = f"{target.tool}/{target.api.name}"
        address = str(target.api.url or "")
        url = web_address(address)
        if not url or "{" in address.split("/")[2]:  # a slot in the host would let the model choose the server
            raise InputError(f"{name} has no usable url. Query files lack them, so give the tool tree")

        is_rapidapi = url.scheme == "https" and url.host.endswith(".p.rapidapi.com")
        is_trusted = is_rapidapi or url.host == "127.0.0.1"
        if self._client.key and not is_trusted:
            raise InputError(f"{name} is at {url.host}, and the RapidAPI key goes only to https://*.p.rapidapi.com")


def _plain(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def _observed(response: HttpResponse) -> Observation:
    """By the status, not by words in the body: a good reply may well mention an error or the number 500."""
    value = response.value
    reports_error = isinstance(value, dict) and value.get("error")
    if 200 <= response.status < 300 and not reports_error:
        return Observation(Status.OK, value, source="live")

    if response.status in (401, 403) and "Invalid API key. Go to https://docs.rapidapi.com" in str(value):
        raise InputError("RapidAPI rejects the key")
    if response.status == 403 and "subscribed" in str(value):
        return failure(Status.UNSUBSCRIBED, "live", value)
    return failure(_STATUSES.get(response.status, Status.MESSAGE_ERROR), "live", value)
