"""A group of equivalent tools as one neutral tool, with each member's mapping."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from toolbench.balance.translation import Translation, plain_schema
from toolbench.catalogue.merging.matching import Match, match_inputs, shared_options
from toolbench.catalogue.merging.parameter import MergedParameter, merge_parameter
from toolbench.catalogue.merging.slots import slots_of
from toolbench.catalogue.merging.wording import own_proper_words, parameter_description, tool_description
from toolbench.catalogue.vocabulary import brand_words, shared_name
from toolbench.core.names import distinct, wire_names
from toolbench.core.text import words
from toolbench.core.types import Json, Tool
from toolbench.formats.gateway_file import GroupEntry, MemberEntry
from toolbench.formats.tools.endpoint import Endpoint

_SAME_EVERYWHERE = ("query", "count", "latitude", "longitude", "url", "ip", "domain", "email")


@dataclass(frozen=True)
class DraftedGroup:
    name: str
    entry: GroupEntry  # as it stands in the gateway file
    members: tuple[Tool, ...]  # in the order of the entry's

    @property
    def tool(self) -> Tool:
        """What the model is offered."""
        return Tool(self.name, self.name, self.entry.description, self.entry.parameters)

    @property
    def translations(self) -> dict[str, Translation]:
        """By the members' ids, for a `RoutedCall`."""
        translations = {}
        for tool, entry in zip(self.members, self.entry.members, strict=True):
            schema = plain_schema(tool.parameters)
            translations[tool.id] = Translation(entry.arguments, entry.values, entry.fixed, entry.joined, schema)
        return translations


def draft_group(
    tools: Sequence[Tool], name: str | None = None, annotations: Mapping[str, Json] | None = None
) -> DraftedGroup:
    """`name` is made from the tools' own if it is not given. `annotations` has MCP's hints, by tool id."""
    endpoints = [Endpoint(server_of(tool), tool.name, tool.description) for tool in tools]
    brands = brand_words(endpoints)
    matches = [Match(server_of(tool), set(words(tool.description)), slots_of(tool)) for tool in tools]
    parameters, values = _parameters(matches, brands)

    references = distinct(f"{server_of(tool)}/{tool.name}" for tool in tools)
    members = list(map(_member_entry, references, matches, values))
    hints = [(annotations or {}).get(tool.id, {}) for tool in tools]
    is_read_only = all(own.get("readOnlyHint") is True for own in hints)
    description = tool_description([tool.description for tool in tools], brands)

    entry = GroupEntry(
        description=f"{description} {_alternatives(matches, parameters)}".strip(),
        parameters=parameters,
        annotations={"readOnlyHint": True} if is_read_only else {},
        retry=all(own.get("readOnlyHint") is True or own.get("idempotentHint") is True for own in hints),
        unsure=_wording_doubts(description, parameters, tools),
        members=members,
    )
    wanted = name if name and not name.isdigit() else shared_name(endpoints)
    return DraftedGroup(wire_names([(wanted, wanted)])[wanted], entry, tuple(tools))


def server_of(tool: Tool) -> str:
    """The part of its id before its name. Where the id is a benchmark's own, the server is a guess to be filled in."""
    if tool.id.endswith(f"/{tool.name}"):
        return tool.id.removesuffix(f"/{tool.name}")
    return tool.id.rpartition("/")[0] or tool.id


def _parameters(matches: Sequence[Match], brands: Collection[str]) -> tuple[Json, list[Json]]:
    """The group's schema, and each member's maps of values."""
    inputs = match_inputs(matches)
    for meaning in shared_options(matches):
        merged = merge_parameter(meaning, [match.free[meaning] for match in matches])
        if not merged.doubt:
            inputs.append(meaning)
            for match in matches:
                match.take(meaning)

    properties = {}
    required = []
    values: list[Json] = [{} for _ in matches]
    for meaning in inputs:
        takers = [index for index, match in enumerate(matches) if meaning in match.mapped]
        slots = [matches[index].mapped[meaning] for index in takers]
        merged = merge_parameter(meaning, slots)
        for index, own_words in zip(takers, merged.values, strict=False):
            if own_words:
                values[index][meaning] = own_words
        _mark_doubts(meaning, merged, [matches[index] for index in takers])

        alike = [slot for slot in slots if slot.meaning == meaning and slot.description] or slots
        description = parameter_description([slot.description for slot in alike], brands)
        properties[meaning] = merged.schema | ({"description": description} if description else {})
        if any(slot.is_required for slot in slots) and all(match.covers(meaning) for match in matches):
            required.append(meaning)
    return {"type": "object", "properties": properties, "required": required}, values


def _wording_doubts(description: str, parameters: Json, tools: Sequence[Tool]) -> list[str]:
    if not description:
        return ["no member has a description, so write one"]

    descriptions = [tool.description for tool in tools]
    narrowing = [word for text in descriptions for word in own_proper_words(text, descriptions)]
    texts = {"its description": description}
    texts |= {
        f"the description of {name}": own.get("description", "") for name, own in parameters["properties"].items()
    }
    doubts = []
    for place, text in texts.items():
        if found := [word for word in narrowing if word.lower() in words(text)]:
            doubts.append(f"{place} says '{found[0]}', as only one member does; check that it holds for all")
    return doubts


def _alternatives(matches: Sequence[Match], parameters: Json) -> str:
    """A sentence for the model, where the schema can require nothing because the members need different things."""
    needs = dict.fromkeys(" and ".join(sorted(match.required_inputs())) for match in matches)
    if parameters["required"] or not any(needs):
        return ""
    return f"Give {', or '.join(sorted(filter(None, needs)))}."


def _mark_doubts(meaning: str, merged: MergedParameter, takers: Sequence[Match]) -> None:
    """A like name does not show a like meaning: one offset counts pages and another results."""
    slots = [match.mapped[meaning] for match in takers]
    forms = {slot.special_form for slot in slots}
    is_said_alike = len({slot.description for slot in slots}) == 1 and len({slot.name for slot in slots}) == 1
    is_plain = meaning in _SAME_EVERYWHERE or "enum" in merged.schema or is_said_alike

    for match, slot in zip(takers, slots, strict=True):
        if merged.doubt:
            match.unsure.append(f"{meaning}: {merged.doubt}")
        elif slot.rival:
            match.unsure.append(f"{slot.name} was taken for {meaning}, but {slot.rival} could be meant")
        elif slot.special_form and len(forms) > 1 and meaning not in _SAME_EVERYWHERE:
            match.unsure.append(f"{slot.name} may need a special form: its description says '{slot.special_form}'")
        elif not is_plain and not any(each.is_required for each in slots):
            match.unsure.append(f"{slot.name} was matched by its name alone; check its unit or form")


def _member_entry(reference: str, match: Match, values: Json) -> MemberEntry:
    arguments: dict[str, str | list[str]] = {}
    for meaning, slot in match.mapped.items():
        arguments[meaning] = slot.name if len(slot.path) == 1 else list(slot.path)

    return MemberEntry(
        tool=reference,
        arguments=arguments,
        values=values,
        joined=match.joined,
        fixed=match.fixed,
        left_out=[slot.name for slot in match.free.values()],
        unsure=match.unsure,
    )
