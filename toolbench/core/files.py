"""Reading files as people really save them, and writing so that a crash leaves the old version whole."""

import codecs
import json
import os
import re
import threading
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from itertools import chain
from pathlib import Path
from typing import Any, TypeVar, cast

from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError

from toolbench.core.errors import InputError
from toolbench.core.yaml_text import parse_yaml

MAX_BYTES = 256 * 2**20
MAX_DEPTH = 100

T = TypeVar("T")
_TOO_DEEP = f"nested more than {MAX_DEPTH} levels deep"
_SURROGATE = re.compile("[\ud800-\udfff]")
_SPACE = re.compile(r"\s*")


def distinct_paths(paths: Iterable[Path]) -> list[Path]:
    """A file that is named twice, under any spelling, counts once."""
    return list({path.resolve(): path for path in paths}.values())


def read_text(path: Path) -> str:
    """The text of a UTF-8, UTF-16 or UTF-32 file, with plain line ends."""
    try:
        with path.open("rb") as file:
            data = b"" if (oversized := path.stat().st_size > MAX_BYTES) else file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    if oversized or len(data) > MAX_BYTES:
        raise InputError(f"{path}: larger than the limit of {MAX_BYTES // 2**20} MB")
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}: line {line} is not UTF-8 or UTF-16 text; save the file as UTF-8") from error
    text = text.lstrip(codecs.BOM_UTF8.decode()).replace("\r\n", "\n").replace("\r", "\n")
    if not text.strip():
        raise InputError(f"{path}: the file is empty")
    return text


def read_json(path: Path, max_depth: int = MAX_DEPTH) -> Any:
    """The value in a JSON file. Several values in a row, as in JSON Lines, come back as a list."""
    return _parsed(path, read_text(path), _parse_json, max_depth)


def read_data(path: Path) -> Any:
    """The value in a JSON or YAML file. Where the suffix does not say which, the first character does."""
    text, suffix = read_text(path), path.suffix.lower()
    if suffix in (".json", ".jsonl") or (suffix not in (".yaml", ".yml") and text.lstrip()[0] in "[{"):
        return _parsed(path, text, _parse_json)
    return _parsed(path, text, lambda text: parse_yaml(text, MAX_DEPTH))


def read_records(path: Path) -> Iterator[tuple[int, Any]]:
    """The numbered lines of a JSON Lines file of any size, one at a time. A line that is not JSON comes as None.

    A file that spreads its values over several lines is read whole, and its values are numbered instead.
    """
    lines = _numbered_lines(path)
    first = next(lines, None)
    if first is None:
        raise InputError(f"{path}: the file is empty")
    if first[1].lstrip().startswith("[") or first[1].strip() == "{":
        whole = read_json(path)
        yield from enumerate(whole if isinstance(whole, list) else [whole], 1)
        return
    for number, line in chain([first], lines):
        try:
            yield number, tamed(json.loads(line))
        except (ValueError, RecursionError):
            yield number, None


def _numbered_lines(path: Path) -> Iterator[tuple[int, str]]:
    try:
        with path.open("rb") as start:
            encoding = json.detect_encoding(start.read(4))
        with path.open(encoding=encoding, errors="replace") as file:
            for number, line in enumerate(iter(partial(file.readline, MAX_BYTES + 1), ""), 1):
                if len(line) > MAX_BYTES:
                    raise InputError(f"{path}: line {number} is longer than the limit of {MAX_BYTES // 2**20} MB")
                if line := line.lstrip("\ufeff").strip():
                    yield number, line
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error


def _parsed(path: Path, text: str, parse: Callable[[str], list[Any]], max_depth: int = MAX_DEPTH) -> Any:
    try:
        values = [tamed(value, MAX_DEPTH - max_depth) for value in parse(text)]
    except json.JSONDecodeError as error:
        raise InputError(f"{path}: not valid JSON at line {error.lineno}, column {error.colno}: {error.msg}") from error
    except ValueError as error:
        raise InputError(f"{path}: {error}") from error
    except RecursionError as error:
        raise InputError(f"{path}: {_TOO_DEEP}") from error
    return values[0] if len(values) == 1 else values


def _parse_json(text: str) -> list[Any]:
    decoder = json.JSONDecoder(object_pairs_hook=_distinct_keys, parse_constant=_refuse_constant)
    values, position, end = [], 0, len(text.rstrip())
    while position < end:
        space = _SPACE.match(text, position)
        value, position = decoder.raw_decode(text, space.end() if space else position)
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
    try:
        return cast(T, _adapter(cast(Hashable, shape)).validate_python(value))
    except ValidationError as error:
        first = error.errors()[0]
        place = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in first["loc"]).lstrip(".")
        cause = "should be an object" if first["type"] == "model_type" else first["msg"].removeprefix("Value error, ")
        raise InputError(f"{source}: {place + ': ' if place else ''}{cause}") from error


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
        if result.setdefault(key, value) is not value and result[key] != value:
            raise ValueError(f"the key '{key}' appears twice in one object, with different values")
    return result


def _refuse_constant(name: str) -> None:
    raise ValueError(f"{name} is not a JSON value")


class FileShape(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)
