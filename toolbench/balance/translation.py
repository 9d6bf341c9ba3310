"""From a group's arguments to a member's own."""

import copy
import json
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from toolbench.core.types import Json
from toolbench.formats.tool_schema import list_at, map_at
from toolbench.formats.wire.inlining import ROOT, Inliner

Place = str | Sequence[str]
"""A member's parameter: its name, or the names on the way to one that is inside an object."""

_NUMERAL = re.compile(r"-?(0|[1-9]\d{0,14})(\.\d{1,15})?")
_JSON_TYPES = {str: "string", bool: "boolean", int: "integer", float: "number", list: "array", dict: "object"}
_DEEPEST = 4  # levels of objects that are looked into


class CannotExpressError(Exception):
    """A member has no way to say what a call asks. The message names the argument, and never its value."""


@dataclass(frozen=True)
class Translation:
    arguments: Mapping[str, Place] | None = None  # by the group's name; None passes every name unchanged
    values: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)  # by the group's argument and its value
    fixed: Mapping[str, Any] = field(default_factory=dict)  # sent with every call, unless an argument replaces it
    joined: Mapping[str, Sequence[str]] = field(default_factory=dict)  # a parameter that takes several, with commas
    schema: Json | None = None  # the member's own, as `plain_schema` gives it, where it is known

    def apply(self, given: Mapping[str, Any]) -> Json:
        """The member's arguments. A null stands for an argument that was not given, as in OpenAI's strict mode."""
        translated = copy.deepcopy(dict(self.fixed)) if self.fixed else {}
        left = {name: value for name, value in given.items() if value is not None}
        for own_name, names in self.joined.items():
            if all(name in left for name in names):
                translated[own_name] = ",".join(str(left.pop(name)) for name in names)

        for name, value in left.items():
            *outer, last = self.place_of(name)
            holder = translated
            for step in outer:
                holder = holder.setdefault(step, {})
            holder[last] = self._value(name, value)

        for required in list_at(self.schema or {}, "required"):
            if required not in translated:
                raise CannotExpressError(f"needs {self._name_in_group(required)}")
        return translated

    def misfit(self, names: Collection[str], required: Collection[str]) -> str | None:
        """What is wrong with it for a group that has these parameters, as the end of a sentence about the member."""
        parts = [name for listed in self.joined.values() for name in listed]
        for name in (*(self.arguments or ()), *self.values, *parts):
            if name not in names:
                return f"maps {name}, which is not a parameter of the group"

        taken = [name for name in names if self._takes(name)]
        for name in (*(self.arguments or ()), *required):
            if name not in taken and name not in parts:
                return self._lack(name)

        places = [tuple(self.place_of(name)) for name in taken]
        for place in places:
            if sum(other[: len(place)] == place for other in places) > 1:
                return f"is given two arguments as {'.'.join(place)}"
            if len(place) > 1 and not isinstance(self.fixed.get(place[0], {}), dict):
                return f"has a fixed {place[0]} that is not an object"
        return self._unfilled({place[0] for place in places} | set(self.joined))

    def place_of(self, name: str) -> list[str]:
        place = name if self.arguments is None else self.arguments.get(name)
        if place is None:
            raise CannotExpressError(f"does not take {name}")
        return [place] if isinstance(place, str) else list(place)

    def schema_of(self, name: str) -> Json:
        """Of the parameter that takes the group's argument `name`. It is empty if nothing is known of it."""
        schema = self.schema or {}
        for step in self.place_of(name):
            properties = map_at(schema, "properties")
            is_open = "properties" not in schema or schema.get("additionalProperties")
            if step not in properties and not is_open:
                raise CannotExpressError(f"does not take {name}")
            schema = map_at(properties, step)
        return schema

    def _takes(self, name: str) -> bool:
        try:
            self.schema_of(name)
        except CannotExpressError:
            return False
        return True

    def _lack(self, name: str) -> str:
        if self.arguments is not None and name not in self.arguments:
            return f"has no mapping for {name}, which every call has"
        own_names = ", ".join(map_at(self.schema or {}, "properties")) or "none"
        return f"has no parameter {'.'.join(self.place_of(name))}; it has {own_names}"

    def _unfilled(self, filled: Collection[str]) -> str | None:
        unchanged = Translation(schema=self.schema)
        for name in (*self.fixed, *self.joined):
            if not unchanged._takes(name):
                return unchanged._lack(name)
        for name in list_at(self.schema or {}, "required"):
            if name not in filled and name not in self.fixed:
                return f"requires {name}, which neither its arguments nor its fixed values give"
        return None

    def _value(self, name: str, value: Any) -> Any:
        if name in self.values:
            spelling = value if isinstance(value, str) else json.dumps(value, default=repr)
            if spelling not in self.values[name]:
                raise CannotExpressError(f"has no word for this value of {name}")
            value = self.values[name][spelling]

        schema = self.schema_of(name)
        for form in _forms(value):
            if _allows(schema, form):
                return form
        raise CannotExpressError(f"does not take this value of {name}")

    def _name_in_group(self, own_name: str) -> str:
        names = [name for name in self.arguments or () if self.place_of(name)[0] == own_name]
        return " and ".join(names or self.joined.get(own_name, [own_name]))


def plain_schema(schema: Json) -> Json:
    """With its references inlined, and each "this or null" read as this."""
    inliner = Inliner(schema)

    def plain(node: Json, depth: int) -> Json:
        node, _ = inliner.merge(node, ROOT, ["allOf"])
        branches = [branch for branch in list_at(node, "anyOf") if branch != {"type": "null"}]
        if len(branches) == 1 and isinstance(branches[0], dict):
            only, _ = inliner.merge(branches[0], ROOT, ["allOf"])
            node = only | {keyword: value for keyword, value in node.items() if keyword != "anyOf"}

        if depth < _DEEPEST and "properties" in node:
            properties = map_at(node, "properties")
            node["properties"] = {name: plain(map_at(properties, name), depth + 1) for name in properties}
        if depth < _DEEPEST and map_at(node, "items"):
            node["items"] = plain(node["items"], depth + 1)
        return node

    return plain(schema, 0)


def types_of(schema: Json) -> list[str]:
    """The JSON types that it declares, other than null. An empty list allows any."""
    declared = schema.get("type")
    listed = declared if isinstance(declared, list) else [declared]
    return [str(name) for name in listed if name in _JSON_TYPES.values()]


def _forms(value: Any) -> list[Any]:
    """The value, and then the other ways to write it that lose nothing."""
    forms = [value]
    if type(value) is float and value.is_integer():
        forms.append(int(value))
    if type(value) in (int, float):
        forms.append(str(value))
    if isinstance(value, str) and _NUMERAL.fullmatch(value):
        forms.append(json.loads(value))
    if isinstance(value, list) and len(value) == 1:
        forms.append(value[0])
    return [*forms, [value]]


def _allows(schema: Json, value: Any) -> bool:
    """By its type, its choices and its bounds. The member itself checks the rest."""
    kind = _JSON_TYPES.get(type(value))
    types = types_of(schema)
    if types and kind not in types and not (kind == "integer" and "number" in types):
        return False
    if "enum" in schema and value not in list_at(schema, "enum"):
        return False

    if kind in ("integer", "number"):
        return _is_within(value, schema.get("minimum"), schema.get("maximum"))
    if kind == "string":
        return _is_within(len(value), schema.get("minLength"), schema.get("maxLength"))
    if kind == "array":
        items_fit = all(_allows(map_at(schema, "items"), item) for item in value)
        return items_fit and _is_within(len(value), schema.get("minItems"), schema.get("maxItems"))
    return True


def _is_within(size: float, lowest: object, highest: object) -> bool:
    is_under = isinstance(lowest, int | float) and size < lowest
    is_over = isinstance(highest, int | float) and size > highest
    return not (is_under or is_over)
