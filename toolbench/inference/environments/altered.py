"""Seeded failures and ToolBench's compression, on top of any environment."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from toolbench.core.files import FileShape, read_json, validate
from toolbench.core.seeds import stream
from toolbench.formats.toolbench.api import Target, identifier
from toolbench.inference.environments.base import ApiRequest, Environment, Observation, Status, failure
from toolbench.inference.environments.offline import template_of
from toolbench.models.base import Model
from toolbench.runner.sender import Ask

Compression = Literal["truncate", "filter", "random"]

_LASTING = (Status.NOT_WORKING, Status.UNAUTHORIZED, Status.UNSUBSCRIBED)
_PASSING = (Status.TIMEOUT, Status.TOO_MANY_REQUESTS)


class _AlteredEnvironment(Environment):
    def __init__(self, inner: Environment, note: str) -> None:
        self._inner = inner
        self.note = f"{inner.note} {note}"

    def open(self, reach: Callable[[Model], Ask]) -> None:
        self._inner.open(reach)

    def close(self) -> None:
        self._inner.close()


class Failing(_AlteredEnvironment):
    """A share of calls fails: half of them because the API is broken for good, and half in passing."""

    def __init__(self, inner: Environment, rate: float, seed: int) -> None:
        super().__init__(inner, f"About {rate:.0%} of calls are made to fail.")
        self.identity = {**inner.identity, "failure_rate": rate, "seed": seed}
        self._rate = rate
        self._seed = seed

    def respond(self, request: ApiRequest) -> Observation:
        api_draws = stream(self._seed, "api", request.key[:3])  # without the arguments
        if api_draws.random() < self._rate / 2:
            return failure(_LASTING[api_draws.integers(len(_LASTING))], "injected")

        call_draws = stream(self._seed, request.key, request.repeat)
        if call_draws.random() < self._rate / (2 - self._rate):  # the other half, among the calls that are left
            return failure(_PASSING[call_draws.integers(len(_PASSING))], "injected")
        return self._inner.respond(request)


class Filtering(_AlteredEnvironment):
    """Drops the keys that the API's schema lacks: always, or for a seeded half of the calls."""

    def __init__(self, inner: Environment, method: Compression, examples: Path | None, seed: int) -> None:
        share = "Half of the" if method == "random" else "The"
        super().__init__(inner, f"{share} responses keep only the keys of their schema.")
        self.identity = {**inner.identity, "compression": method, "seed": seed}
        self._method = method
        self._examples = examples
        self._seed = seed
        self._read_schemas = cache(_read_schemas)

    def respond(self, request: ApiRequest) -> Observation:
        seen = self._inner.respond(request)
        if seen.error or not self._is_filtered(request):
            return seen
        return replace(seen, response=_within(seen.response, self._schema(request.target)))

    def _is_filtered(self, request: ApiRequest) -> bool:
        return self._method == "filter" or stream(self._seed, "filter", request.key).random() < 0.5

    def _schema(self, target: Target) -> Any:
        if not self._examples:
            return template_of(target)
        schemas = self._read_schemas(self._examples / target.category / f"{target.tool}.json")
        return schemas.get(identifier(target.api.name)) or template_of(target)


class _ResponseExample(FileShape):
    name: str
    outline: Any = Field(None, validation_alias="schema")


def _read_schemas(path: Path) -> dict[str, Any]:
    """By API. ToolBench ships some of these files empty."""
    if not path.is_file() or not path.stat().st_size:
        return {}

    content = read_json(path)
    entries = content.get("api_list") if isinstance(content, dict) else None
    examples = validate(list[_ResponseExample], entries, f"{path}: api_list")
    return {identifier(example.name): example.outline for example in examples}


def _within(value: Any, schema: Any) -> Any:
    if isinstance(value, dict) and isinstance(schema, dict) and schema:
        return {key: _within(part, schema[key]) for key, part in value.items() if key in schema}
    if isinstance(value, list) and isinstance(schema, list) and schema:
        return [_within(item, schema[0]) for item in value]
    return value
