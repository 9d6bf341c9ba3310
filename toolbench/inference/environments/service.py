"""StableToolBench's virtual server, or ToolBench's hosted service."""

import json
import time

import httpx2

from toolbench.core.errors import InputError, RequestError
from toolbench.formats.toolbench.api import identifier
from toolbench.inference.environments.base import ApiRequest, Environment, Observation, Status, failure, from_envelope
from toolbench.inference.environments.http import TIMEOUT, Client, web_address

RATE_LIMIT_PAUSE = 10.0  # seconds
_VIRTUAL_TIMEOUT = 300.0  # it may be waiting for a model


class Service(Environment):
    def __init__(self, url: str, key: str = "", compression: str = "truncate") -> None:
        if not (address := web_address(url)):
            raise InputError("--service-url should be an http or https address, such as http://localhost:8080/virtual")
        self._url, self._client, self._compression = address, Client(key, "the ToolBench key"), compression
        self._shown = str(address.copy_with(userinfo=b"", query=None, fragment=None))
        self._timeout = _VIRTUAL_TIMEOUT if address.path.endswith("virtual") else TIMEOUT
        self.identity = {"kind": "service", "url": self._shown, "strip": compression}
        self.note = f"Calls go to {self._shown}, which does not say whether a response is real or simulated."

    def respond(self, request: ApiRequest) -> Observation:
        target, key = request.target, self._client.key
        body = {
            "category": target.category,
            "tool_name": target.tool,
            "api_name": identifier(target.api.name),
            "tool_input": json.dumps(request.arguments, ensure_ascii=False),
            "strip": self._compression,
            "toolbench_key": key,
        }
        try:
            response = self._client.send("POST", self._url, self._timeout, json=body, headers={"toolbench_key": key})
        except httpx2.ReadTimeout:
            return failure(Status.TIMEOUT, "service")
        except httpx2.HTTPError as error:  # a server that is down must not be scored as the agent's failure
            raise InputError(f"no answer from {self._shown}: {self._client.redacted(str(error))}") from None
        if 300 <= response.status < 400 or response.status in (401, 403, 404, 405):
            raise InputError(f"{self._shown} answered {response.status}; check the address and the key")
        if response.status in (502, 503, 504):
            raise RequestError(f"{self._shown} answered {response.status}", "retry")
        seen = from_envelope(response.value if response.status == 200 else None, "service")
        if seen.status == Status.RATE_LIMIT:
            time.sleep(RATE_LIMIT_PAUSE)
        return seen
