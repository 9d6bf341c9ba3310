"""Responses without a network: recorded ones, or else made from the API's template."""

import re
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from pydantic_core import from_json

from toolbench.core.digests import digest
from toolbench.core.errors import InputError
from toolbench.core.files import read_json
from toolbench.formats.call_arguments import leading_value
from toolbench.formats.toolbench.api import Target, identifier
from toolbench.inference.environments.base import ApiRequest, Environment, Observation, Status, canonical, from_envelope

_ITEMS = 2  # in a made-up list


class Recordings:
    """StableToolBench's cache: <Category>/<tool>_for_<Category>/<api>.json, keyed by a Python dict's text."""

    def __init__(self, root: Path) -> None:
        if not next(root.glob("*/*_for_*/*.json"), None):
            raise InputError(f"{root}: holds no <Category>/<tool>_for_<Category>/<api>.json, so it is not a cache")
        self._root = root
        self.location = str(root.resolve())
        self._read = cache(_by_arguments)

    def of(self, target: Target) -> dict[str, Any]:
        folder = self._root / target.category / f"{target.tool}_for_{target.category}"
        return self._read(folder / f"{identifier(target.api.name)}.json")

    def find(self, request: ApiRequest) -> Observation | None:
        reply = self.of(request.target).get(canonical(request.arguments))
        return None if reply is None else from_envelope(reply, "recorded")


def _by_arguments(path: Path) -> dict[str, Any]:
    replies = read_json(path) if path.is_file() else {}
    if not isinstance(replies, dict):
        raise InputError(f"{path}: should be an object that maps arguments to a reply")
    return {canonical(leading_value(key or "{}")): reply for key, reply in replies.items()}


class Offline(Environment):
    def __init__(self, recordings: Recordings | None = None) -> None:
        self._recordings = recordings
        self.identity = {"kind": "offline", "recordings": recordings.location if recordings else None}
        self.note = (
            "No real tool is run. A call with no recorded response gets made-up values in the shape of its API's "
            "template, so an answer can be well formed but not true."
        )

    def respond(self, request: ApiRequest) -> Observation:
        recorded = self._recordings.find(request) if self._recordings else None
        if recorded:
            return recorded

        outline = template_of(request.target)
        made = _filled(outline, "value", digest(request.key)) if outline else "The call was accepted."
        return Observation(Status.OK, made, source="template")


def template_of(target: Target) -> Any:
    """Query files hold a long template as JSON text that is cut short."""
    template = target.api.template_response
    with suppress(ValueError):
        return from_json(template, allow_partial=True) if isinstance(template, str) else template
    return template


def _filled(outline: Any, name: str, seed: str) -> Any:
    """Made-up values in the shape of a template's outline."""
    if isinstance(outline, dict):
        keys = [key for key in outline if key != "_list_length"]
        return {key: _filled(outline[key], key, digest(seed, key)) for key in keys}
    if isinstance(outline, list):
        return _filled_list(outline, name, seed)

    number = int(seed[:6], 16)
    by_type = {
        "str": f"{name}-{seed[:4]}",
        "int": number % 1000,
        "float": number % 10_000 / 100,
        "bool": number % 2 == 0,
        "NoneType": None,
        "empty list": [],
    }
    return by_type.get(outline, outline)


def _filled_list(outline: list[Any], name: str, seed: str) -> list[Any]:
    if not outline or outline[0] == "empty list":
        return []

    item = outline[0]
    if of_plain_values := re.fullmatch(r"list of (\w+) with length \d+", str(item)):
        item = of_plain_values[1]
    return [_filled(item, name, digest(seed, number)) for number in range(_ITEMS)]
