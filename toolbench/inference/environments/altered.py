"""Seeded failures and ToolBench's compression, on top of any environment."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, Literal

from toolbench.core.files import FileShape, read_json, validate
from toolbench.core.seeds import stream
from toolbench.formats.toolbench.api import Target, identifier
from toolbench.inference.environments.base import Environment, Observation, Request, Status, failure
from toolbench.inference.environments.offline import template_of
from toolbench.models.base import Model
from toolbench.runner.sender import Ask

Compression = Literal["truncate", "filter", "random"]

_LASTING = (Status.NOT_WORKING, Status.UNAUTHORIZED, Status.UNSUBSCRIBED)
_PASSING = (Status.TIMEOUT, Status.TOO_MANY_REQUESTS)


class _Wrapper(Environment):
    def __init__(self, inner: Environment, seed: int, note: str, **settings: object) -> None:
        self._inner, self._seed = inner, seed
        self.identity, self.note = {**inner.identity, **settings, "seed": seed}, f"{inner.note} {note}"

    def open(self, asker: Callable[[Model], Ask]) -> None:
        self._inner.open(asker)


class Failing(_Wrapper):
    """A share of calls fails: half of them because the API is broken for good, and half in passing."""

    def __init__(self, inner: Environment, rate: float, seed: int) -> None:
        super().__init__(inner, seed, f"About {rate:.0%} of calls are made to fail.", failure_rate=rate)
        self._rate = rate

    def respond(self, request: Request) -> Observation:
        api, call = stream(self._seed, "api", request.key[:3]), stream(self._seed, request.key, request.repeat)
        if api.random() < self._rate / 2:
            return failure(_LASTING[api.integers(len(_LASTING))], "injected")
        if call.random() < self._rate / (2 - self._rate):
            return failure(_PASSING[call.integers(len(_PASSING))], "injected")
        return self._inner.respond(request)


class Filtering(_Wrapper):
    """Drops the keys that the API's schema lacks: always, or for a seeded half of the calls."""

    def __init__(self, inner: Environment, method: Compression, examples: Path | None, seed: int) -> None:
        share = "Half of the" if method == "random" else "The"
        super().__init__(inner, seed, f"{share} responses keep only the keys of their schema.", compression=method)
        self._always, self._examples, self._read = method == "filter", examples, cache(_schemas)

    def respond(self, request: Request) -> Observation:
        seen = self._inner.respond(request)
        if seen.error or not (self._always or stream(self._seed, "filter", request.key).random() < 0.5):
            return seen
        return replace(seen, response=_within(seen.response, self._schema(request.target)))

    def _schema(self, target: Target) -> Any:
        known = self._read(self._examples / target.category / f"{target.tool}.json") if self._examples else {}
        return known.get(identifier(target.api.name)) or template_of(target)


class _Example(FileShape):
    name: str


def _schemas(path: Path) -> dict[str, Any]:
    """ToolBench ships some of these files empty."""
    if not path.is_file() or not path.stat().st_size:
        return {}
    value = read_json(path)
    entries = value.get("api_list") if isinstance(value, dict) else None
    examples = validate(list[_Example], entries, f"{path}: api_list")
    return {identifier(one.name): entry.get("schema") for one, entry in zip(examples, entries or (), strict=True)}


def _within(value: Any, schema: Any) -> Any:
    if isinstance(value, dict) and isinstance(schema, dict) and schema:
        return {key: _within(part, schema[key]) for key, part in value.items() if key in schema}
    if isinstance(value, list) and isinstance(schema, list) and schema:
        return [_within(item, schema[0]) for item in value]
    return value
