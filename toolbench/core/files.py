"""Reading files as people really save them, and writing so that a crash leaves the old version whole."""

import json
import os
import re
import threading
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError

from toolbench.core.compressed import MAX_BYTES, open_unpacked, size_limit
from toolbench.core.errors import InputError
from toolbench.core.yaml_text import parse_yaml

MAX_DEPTH = 100
BYTE_ORDER_MARK = "\ufeff"

T = TypeVar("T")
_TOO_DEEP = f"nested more than {MAX_DEPTH} levels deep"
_SURROGATE = re.compile("[\ud800-\udfff]")
_NOT_SPACE = re.compile(r"\S")
_LINE_END = re.compile(r"\r\n?")


def distinct_paths(paths: Iterable[Path]) -> list[Path]:
    """A file that is named twice, under any spelling, counts once."""
    by_place = {path.resolve(): path for path in paths}
    return list(by_place.values())


def read_text(path: Path) -> str:
    """The text of a UTF-8, UTF-16 or UTF-32 file, with plain line ends."""
    data = _read_bytes(path)
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}: line {line} is not UTF-8 or UTF-16 text; save the file as UTF-8") from error

    text = _LINE_END.sub("\n", text.lstrip(BYTE_ORDER_MARK))
    if not text.strip():
        raise InputError(f"{path}: the file is empty")
    return text


def _read_bytes(path: Path) -> bytes:
    with open_unpacked(path) as file:
        is_too_large = path.stat().st_size > MAX_BYTES
        data = b"" if is_too_large else file.read(MAX_BYTES + 1)

    if is_too_large or len(data) > MAX_BYTES:  # a pipe or a compressed file has no size until it is read
        raise InputError(f"{path}: larger than {size_limit()}")
    return data


def read_json(path: Path, max_depth: int = MAX_DEPTH) -> Any:
    """The value in a JSON file. Several values in a row, as in JSON Lines, come back as a list."""
    return _parsed(path, read_text(path), _parse_json, max_depth)


def parse_json_text(path: Path, text: str) -> Any:
    """As `read_json`, of text that was already read from `path`."""
    return _parsed(path, text, _parse_json)


def read_data(path: Path) -> Any:
    """The value in a JSON or YAML file. Where the suffix does not say which, the first character does."""
    return parse_data(path, read_text(path))


def parse_data(path: Path, text: str) -> Any:
    """What `read_data` would give if the file held this text."""
    suffix = path.suffix.lower()
    if suffix in (".yaml", ".yml"):
        return _parsed(path, text, parse_yaml)
    if suffix in (".json", ".jsonl") or text.lstrip().startswith(("[", "{")):
        return _parsed(path, text, _parse_json)
    return _parsed(path, text, parse_yaml)


def _parsed(path: Path, text: str, parse: Callable[[str], list[Any]], max_depth: int = MAX_DEPTH) -> Any:
    start_depth = MAX_DEPTH - max_depth
    try:
        values = [tamed(value, start_depth) for value in parse(text)]
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}"
        raise InputError(f"{path}: not valid JSON at {place}: {error.msg}") from error
    except ValueError as error:
        raise InputError(f"{path}: {error}") from error
    except RecursionError as error:
        raise InputError(f"{path}: {_TOO_DEEP}") from error
    return values[0] if len(values) == 1 else values


def _parse_json(text: str) -> list[Any]:
    decoder = json.JSONDecoder(object_pairs_hook=_distinct_keys, parse_constant=_refuse_constant)
    values = []
    position = 0
    while start := _NOT_SPACE.search(text, position):
        value, position = decoder.raw_decode(text, start.start())
        values.append(value)
    return values


def tamed(value: Any, depth: int = 0) -> Any:
    """A parsed value within the depth limit, without the halves of cut emoji, which no request could encode."""
    if isinstance(value, str):
        return value if value.isascii() else _SURROGATE.sub("\ufffd", value)
    if depth > MAX_DEPTH:
        raise ValueError(_TOO_DEEP)
    if isinstance(value, list):
        return [tamed(item, depth + 1) for item in value]
    if isinstance(value, dict):
        return {tamed(key): tamed(item, depth + 1) for key, item in value.items()}
    return value


def validate(shape: type[T], value: object, source: object) -> T:
    """`value` as `shape`, or one line that says where it does not fit."""
    adapter = _adapter(cast(Hashable, shape))
    try:
        return cast(T, adapter.validate_python(value))
    except ValidationError as error:
        raise InputError(f"{source}: {_first_misfit(error)}") from error


def _first_misfit(error: ValidationError) -> str:
    first = error.errors()[0]
    cause = first["msg"].removeprefix("Value error, ")
    if first["type"] == "model_type":
        cause = "should be an object"

    steps = [f"[{step}]" if isinstance(step, int) else f".{step}" for step in first["loc"]]
    place = "".join(steps).lstrip(".")
    return f"{place}: {cause}" if place else cause


def checked(shape: type[T], value: object, source: object) -> T:
    """`value` itself, once it is known to fit `shape`. Unlike `validate`, it keeps the keys that `shape` lacks."""
    validate(shape, value, source)
    return cast(T, value)


@cache
def _adapter(shape: Any) -> TypeAdapter[Any]:
    return TypeAdapter(shape)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A draft to write, which then takes the place of `path` in one step."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}.{threading.get_ident()}.tmp")
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as draft:
        # Inside JSON, backslashreplace turns a lone surrogate into the escape that reads back as itself.
        draft.write_text(text, encoding="utf-8", errors="backslashreplace")


def write_json(path: Path, value: object, indent: int | None = 2) -> None:
    write_text(path, json.dumps(value, indent=indent, ensure_ascii=False) + "\n")


def write_json_lines(path: Path, values: Iterable[object]) -> None:
    write_text(path, "".join(json.dumps(value) + "\n" for value in values))


def _distinct_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    result: dict[str, Any] = {}
    for key, value in pairs:
        if key in result and result[key] != value:
            raise ValueError(f"the key '{key}' appears twice in one object, with different values")
        result.setdefault(key, value)
    return result


def _refuse_constant(name: str) -> None:
    raise ValueError(f"{name} is not a JSON value")


class FileShape(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)
