"""A tool's parameters, each with a name for what it means. The word lists are English."""

import re
from dataclasses import dataclass, replace

from toolbench.balance.translation import plain_schema, types_of
from toolbench.core.text import first_sentence, name_words
from toolbench.core.types import Json, Tool
from toolbench.formats.tool_schema import list_at, map_at

_NAMES_BY_MEANING = {
    "query": "q query search search_query search_term search_text term keyword keywords",
    "count": "count limit num n top_k size_limit max_results num_results number_of_results result_count page_size "
    "per_page results_per_page",
    "latitude": "lat latitude",
    "longitude": "lon lng long longitude",
    "coordinates": "latlng latlon lat_lng lat_lon coordinates coords",
    "location": "location location_name place place_name city city_name",
    "days": "days num_days number_of_days forecast_days days_ahead",
    "units": "unit units unit_system",
    "language": "lang language language_code",
    "url": "url uri link",
    "ip": "ip ip_address ip_addr",
    "domain": "domain domain_name",
    "email": "email e_mail email_address",
    "key": "key api_key apikey appid app_id token access_token access_key",
}
COMMON_MEANINGS = frozenset(_NAMES_BY_MEANING)
_MEANINGS = {name: meaning for meaning, names in _NAMES_BY_MEANING.items() for name in names.split()}
_BOTH_COORDINATES = re.compile(r"\b(lat(itude)?\W+(and )?(lon|lng)|(lon|lng)\w*\W+(and )?lat)", re.IGNORECASE)
_PLACE_BY_NAME = re.compile(r"\b(city|name|address)\b", re.IGNORECASE)
_SPECIAL_FORM = re.compile(r"\b(ids?|codes?|zip|postal|iso|pinyin|english|format(ted)?|saved|stored)\b", re.IGNORECASE)
_OPTIONAL_WITH_EXAMPLE = re.compile(r"""optional\b.{0,200}?\be\.g\.,? ['"]([^'"]+)['"]""", re.IGNORECASE)


@dataclass(frozen=True)
class Slot:
    path: tuple[str, ...]  # its name, after that of the object that holds it, if one does
    schema: Json
    is_required: bool
    meaning: str
    rival: str | None = None  # another parameter of the same tool that could have this meaning

    @property
    def name(self) -> str:
        return self.path[-1]

    @property
    def description(self) -> str:
        return str(self.schema.get("description") or "")

    @property
    def choices(self) -> list[object]:
        return [self.schema["const"]] if "const" in self.schema else list_at(self.schema, "enum")

    @property
    def kind(self) -> str:
        """Its first JSON type. One that has none is taken for text."""
        return next(iter(types_of(self.schema)), "string")

    @property
    def special_form(self) -> str | None:
        """The word of its description, if any, that asks for more than plain words."""
        found = _SPECIAL_FORM.search(self.description)
        return found[0] if found else None

    @property
    def is_deprecated(self) -> bool:
        return self.schema.get("deprecated") is True or "deprecated" in self.description.lower()

    @property
    def usual_value(self) -> object:
        """Its default or its first choice. Of one that calls itself optional, the example that it gives."""
        if self.schema.get("default") not in (None, ""):
            return self.schema["default"]
        example = _OPTIONAL_WITH_EXAMPLE.match(self.description) if self.kind == "string" else None
        return next(iter(self.choices), example[1] if example else None)

    @property
    def takes_both_coordinates(self) -> bool:
        return self.kind == "string" and (self.meaning == "coordinates" or _has_both(self.description))

    @property
    def has_longitude_first(self) -> bool:
        found = _BOTH_COORDINATES.search(self.description)
        return bool(found and not found[0].lower().startswith("lat"))


def slots_of(tool: Tool) -> dict[str, Slot]:
    """By meaning. Where one object holds all the parameters, as a pydantic model does, they are taken out of it."""
    schema = plain_schema(tool.parameters)
    holder: tuple[str, ...] = ()
    if len(properties := map_at(schema, "properties")) == 1:
        ((name, only),) = properties.items()
        if map_at(only, "properties"):
            schema = only
            holder = (name,)

    properties = map_at(schema, "properties")
    required = list_at(schema, "required")
    listed = []
    for name in properties:
        own = map_at(properties, name)
        meaning = _meaning(name, str(own.get("description") or ""))
        listed.append(Slot((*holder, name), own, name in required, meaning))

    slots: dict[str, Slot] = {}
    for slot in sorted(listed, key=_drawbacks):
        meaning = slot.meaning
        first = slots.get(meaning)
        if first and not (first.is_required or slot.is_deprecated):
            slots[meaning] = replace(first, rival=slot.name)
        while meaning in slots:
            meaning = f"{meaning}_{_spelling(slot.name)}"
        slots[meaning] = replace(slot, meaning=meaning)
    return slots


def _drawbacks(slot: Slot) -> tuple[bool, bool, bool]:
    """Of two parameters with one meaning, the one with fewer gets it."""
    return not slot.is_required, slot.is_deprecated, bool(_SPECIAL_FORM.search(first_sentence(slot.description)))


def _meaning(name: str, description: str) -> str:
    spelling = _spelling(name)
    meaning = _MEANINGS.get(spelling, spelling)
    if meaning not in ("latitude", "longitude") and _has_both(description) and not _PLACE_BY_NAME.search(description):
        return "coordinates" if meaning in ("location", "query", "point", "position") else meaning

    opening = "".join(name_words(description)[:1])
    if len(spelling) == 1 and opening in ("latitude", "longitude"):  # x and y
        return opening
    return meaning


def _spelling(name: str) -> str:
    return "_".join(name_words(name)) or name


def _has_both(description: str) -> bool:
    return bool(_BOTH_COORDINATES.search(description))
