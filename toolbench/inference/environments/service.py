"""StableToolBench's virtual server, or ToolBench's hosted service."""

import json
import time

import httpx2

from toolbench.core.errors import Argument, InputError, RequestError
from toolbench.formats.toolbench.api import identifier
from toolbench.inference.environments.base import ApiRequest, Environment, Observation, Status, failure, from_envelope
from toolbench.inference.environments.http import TIMEOUT, HttpResponse, KeyedClient, web_address

RATE_LIMIT_PAUSE = 10.0  # seconds
_VIRTUAL_TIMEOUT = 300.0  # it may be waiting for a model


class Service(Environment):
    def __init__(self, service_url: str, key: str = "", compression: str = "truncate") -> None:
        url = web_address(service_url)
        if not url:
            example = "http://localhost:8080/virtual"
            raise InputError(Argument("service_url"), f" should be an http or https address, such as {example}")

        self._url = url
        self._shown = str(url.copy_with(userinfo=b"", query=None, fragment=None))
        self._client = KeyedClient(key, "the ToolBench key")
        self._compression = compression
        self._timeout = _VIRTUAL_TIMEOUT if url.path.endswith("virtual") else TIMEOUT
        self.identity = {"kind": "service", "url": self._shown, "strip": compression}
        self.note = f"Calls go to {self._shown}, which does not say whether a response is real or simulated."

    def respond(self, request: ApiRequest) -> Observation:
        try:
            response = self._send(request)
        except httpx2.ReadTimeout:
            return failure(Status.TIMEOUT, "service")
        except httpx2.HTTPError as error:  # a server that is down must not be scored as the agent's failure
            raise InputError(f"no answer from {self._shown}: {self._client.redacted(str(error))}") from None

        if 300 <= response.status < 400 or response.status in (401, 403, 404, 405):
            raise InputError(f"{self._shown} answered {response.status}; check the address and the key")
        if response.status in (502, 503, 504):
            raise RequestError(f"{self._shown} answered {response.status}", "retry")
        if response.status != 200:
            return failure(Status.BAD_RESPONSE, "service")

        seen = from_envelope(response.value, "service")
        if seen.status == Status.RATE_LIMIT:
            time.sleep(RATE_LIMIT_PAUSE)
        return seen

    def _send(self, request: ApiRequest) -> HttpResponse:
        target = request.target
        key = self._client.key
        body = {
            "category": target.category,
            "tool_name": target.tool,
            "api_name": identifier(target.api.name),
            "tool_input": json.dumps(request.arguments, ensure_ascii=False),
            "strip": self._compression,
            "toolbench_key": key,
        }
        return self._client.send("POST", self._url, self._timeout, json=body, headers={"toolbench_key": key})
