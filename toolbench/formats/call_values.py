"""Arguments that are not written as JSON: one tag each, with a value that only the schema can type, or Gemma's."""

import json
import re
from dataclasses import dataclass
from typing import Any

from toolbench.core.files import tamed
from toolbench.core.types import Json
from toolbench.formats.call_arguments import UNREADABLE, leading_value, literal, python_expression
from toolbench.formats.tool_schema import list_at, map_at
from toolbench.formats.wire.inlining import ROOT, Inliner, Trail

_COMBINATORS = ("allOf", "anyOf", "oneOf")
_TYPE_NAMES = {
    str: "string",
    int: "integer",
    float: "number",
    bool: "boolean",
    list: "array",
    dict: "object",
    type(None): "null",
}
_CDATA = re.compile(r"\A<!\[CDATA\[(.*)\]\]>\Z", re.DOTALL)
_SAYS_TEXT = re.compile(r'string="true"|type="string"')
_GEMMA_QUOTE = re.compile(r'<\|"\|>|<escape>')
_GEMMA_KEY = re.compile(r'(?<=[{,])\s*+([^{}\[\],:"]++):')


@dataclass(frozen=True)
class WrittenArguments:
    """What follows a tool's name in a call."""

    text: str
    schema: Json  # of the tool that was named; empty if it is not on offer
    is_cut: bool  # whether the output limit came before the call's end


def as_json(written: WrittenArguments) -> Json | None:
    text = written.text.strip()
    if not text:
        return None if written.is_cut else {}
    value = leading_value(text)
    return value if isinstance(value, dict) else None


def as_gemma(written: WrittenArguments) -> Json | None:
    """JSON with bare keys, and a token of its own for the quotation mark."""
    pieces = []
    for number, piece in enumerate(_GEMMA_QUOTE.split(written.text)):
        is_string = number % 2 == 1
        pieces.append(json.dumps(piece) if is_string else _GEMMA_KEY.sub(r'"\1":', piece))

    value = leading_value("".join(pieces))
    return value if isinstance(value, dict) else as_json(written)


class ArgumentTags:
    """Reads arguments that each stand between two tags. The opening one has the group `key`."""

    def __init__(self, opening: str, closing: str) -> None:
        self._opening = re.compile(opening)
        self._closing = re.compile(closing)

    def __call__(self, written: WrittenArguments) -> Json | None:
        text = written.text
        tags = list(self._opening.finditer(text))
        if not tags:
            return as_json(written)
        if written.is_cut:
            return None

        inliner = Inliner(written.schema)
        schema, trail = inliner.merge(written.schema, ROOT, _COMBINATORS)
        properties = map_at(schema, "properties")

        arguments = {}
        ends = [tag.start() for tag in tags[1:]] + [len(text)]
        for tag, end in zip(tags, ends, strict=True):
            key = tag["key"].strip()
            value = self._closing.split(text[tag.end() : end])[0]
            types = _admitted_types(map_at(properties, key), trail, inliner)
            if not types and _SAYS_TEXT.search(tag[0]):
                types = {"string"}
            arguments[key] = _typed(value, types)
        return dict(tamed(arguments))


def _admitted_types(node: Json, trail: Trail, inliner: Inliner) -> set[str]:
    """The types that a schema or any of its branches names. An integer is a number, and the other way round."""
    node, trail = inliner.merge(node, trail, ())
    declared = node.get("type")
    names = [declared] if isinstance(declared, str) else list_at(node, "type")
    types = {str(name).lower() for name in names}

    examples = [node["const"]] if "const" in node else list_at(node, "enum")
    types |= {_TYPE_NAMES.get(type(example), "string") for example in examples}

    for combinator in _COMBINATORS:
        for branch in list_at(node, combinator):
            if isinstance(branch, dict):
                types |= _admitted_types(branch, trail, inliner)

    if types & {"integer", "number"}:
        types |= {"integer", "number"}
    return types


def _typed(written: str, types: set[str]) -> Any:
    """Text is written bare and all else as JSON or Python. What fits no type stays text, as the model's mistake."""
    # One line break on either side belongs to the tags. Further white space may be a program's indentation.
    text = written.removeprefix("\n").removesuffix("\n")
    text = _CDATA.sub(r"\1", text)
    try:
        value = _whole_value(text.strip())
    except UNREADABLE:
        return text

    is_admitted = not types or _TYPE_NAMES[type(value)] in types
    return value if is_admitted and not isinstance(value, str) else text


def _whole_value(text: str) -> Any:
    try:
        return tamed(json.loads(text, strict=False, parse_constant=str))
    except ValueError:
        if text in ("True", "False", "None") or text.startswith(("[", "{")):
            return literal(python_expression(text))
        raise
