"""Reading a file of JSON records, of any size, one record at a time."""

import io
import json
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

from toolbench.core.compressed import MAX_BYTES, open_unpacked, size_limit
from toolbench.core.errors import InputError
from toolbench.core.files import BYTE_ORDER_MARK, MAX_DEPTH, parse_json_text, tamed

_OPENS_ARRAY = re.compile(r'\s*\[\s*(?:$|[]{["])')  # and not "[INFO]" or "[2026-01-01]"
_ESCAPED_SURROGATE = re.compile(r"\\u[dD]")
_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"')
_KEY_LINE = re.compile(r'\s*"')


class NumberedRecord(NamedTuple):
    number: int  # of its first line, or of its place in a file that is one array
    value: Any  # None if it is not JSON
    text: str = ""  # of one that is not JSON


def read_records(path: Path) -> Iterator[NumberedRecord]:
    """JSON Lines, indented objects in a row, or one array. Only an array is read whole."""
    lines = _numbered_lines(path)
    opening = list(islice(lines, 2))
    if not opening:
        raise InputError(f"{path}: the file is empty")

    _, first = opening[0]
    is_one_array = _OPENS_ARRAY.match(first) and (len(opening) == 1 or json_or_none(first) is None)
    if is_one_array:
        yield from _items(path, chain(opening, lines))
        return

    for number, text in _joined(path, chain(opening, lines)):
        value = json_or_none(text)
        yield NumberedRecord(number, value, text if value is None else "")


def json_or_none(text: str) -> Any:
    try:
        value = json.loads(text)
        may_be_deep = text.count("{") + text.count("[") > MAX_DEPTH
        return tamed(value) if may_be_deep or _ESCAPED_SURROGATE.search(text) else value
    except (ValueError, RecursionError):
        return None


def _items(path: Path, lines: Iterable[tuple[int, str]]) -> Iterator[NumberedRecord]:
    text = io.StringIO()
    reached = 1
    for number, line in lines:
        text.write("\n" * (number - reached) + line)  # an error names the line as the file has it
        reached = number
        if text.tell() > MAX_BYTES:
            raise InputError(f"{path}: one JSON array, larger than {size_limit()}; save it as JSON Lines")

    for number, value in enumerate(parse_json_text(path, text.getvalue()), 1):
        yield NumberedRecord(number, value)


def _joined(path: Path, lines: Iterable[tuple[int, str]]) -> Iterator[tuple[int, str]]:
    """The lines, with those of an indented object as one."""
    parts: list[str] = []
    start = depth = size = 0
    for number, line in lines:
        if parts and _was_cut(parts, line):
            yield start, "".join(parts)
            parts = []

        if not parts:
            if line.lstrip() != "{":
                yield number, line
                continue
            start, depth, size = number, 0, 0

        parts.append(line)
        size += len(line)
        if size > MAX_BYTES:
            raise InputError(f"{path}: the record at line {start} is longer than {size_limit()}")

        outside_strings = _STRING.sub("", line)
        depth += outside_strings.count("{") - outside_strings.count("}")
        if depth <= 0:
            yield start, "".join(parts)
            parts = []

    if parts:
        yield start, "".join(parts)


def _was_cut(parts: list[str], line: str) -> bool:
    """Whether this line cannot belong to the object so far, which must not swallow the records after it."""
    if len(parts) == 1:
        return not (_KEY_LINE.match(line) or line.lstrip() == "}")
    return line.startswith("{") and parts[1][0].isspace()


def _numbered_lines(path: Path) -> Iterator[tuple[int, str]]:
    """The lines that are not blank."""
    with open_unpacked(path) as data:
        encoding = json.detect_encoding(data.peek()[:4])
        with io.TextIOWrapper(data, encoding, errors="replace") as file:
            number = 0
            while line := file.readline(MAX_BYTES + 1):
                number += 1
                if len(line) > MAX_BYTES:
                    raise InputError(f"{path}: line {number} is longer than {size_limit()}")
                content = line.lstrip(BYTE_ORDER_MARK).rstrip()  # files that were joined have a mark each
                if content:
                    yield number, content
