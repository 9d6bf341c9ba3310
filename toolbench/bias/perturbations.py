"""Seeded edits of what a model sees of a cluster's tools. No edit touches an id, so every pick maps back."""

import json
import re
import string
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from toolbench.catalogue.vocabulary import brand_words
from toolbench.core.errors import InputError
from toolbench.core.names import MAX_LENGTH
from toolbench.core.seeds import stream
from toolbench.core.types import Case, Json, Tool
from toolbench.formats.toolbench.api import split_lead_in, split_name
from toolbench.formats.tools.endpoint import Endpoint
from toolbench.models.prompts import prompt

_LENGTH = 20  # of a random name or text, as in the study
_SCHEMA_MAPS = ("properties", "patternProperties", "$defs", "definitions")
_SCHEMA_DATA = ("default", "example_value", "example", "examples", "const", "enum")


@dataclass(frozen=True)
class Perturbation:
    """`targets` holds each cluster's most and least chosen tool. `thorough` replaces whole names and keeps lengths."""

    kind: str
    seed: int = 0
    targets: dict[str, Sequence[str]] = field(default_factory=dict)
    thorough: bool = False

    def __post_init__(self) -> None:
        if self.kind not in KINDS:
            raise InputError(f"'{self.kind}' is not a perturbation; they are {', '.join(KINDS)}")

    def __call__(self, case: Case, own: Collection[str] | None = None) -> Case:
        """`own` are the ids of the cluster's tools, if others are offered beside them."""
        tools = sorted((tool for tool in case.tools if own is None or tool.id in own), key=lambda tool: tool.id)
        edit = _Edit(self, case, {tool.id: tool for tool in tools})
        for step in KINDS[self.kind].steps:
            step(edit)
        return replace(case, tools=tuple(edit.tools.get(tool.id, tool) for tool in case.tools))

    def target(self, cluster: str) -> str | None:
        """The tool whose share the edit is aimed at."""
        aim = KINDS[self.kind].aim
        return None if aim is None else self.targets[cluster][aim]


def renamed(tool: Tool, name: str, provider: str) -> Tool:
    """ToolBench's descriptions open with the provider, so that goes with the name."""
    lead_in, rest = split_lead_in(tool.description)
    return replace(tool, name=name, description=re.sub('"[^"]*"', lambda _: f'"{provider}"', lead_in) + rest)


def described_as(tool: Tool, other: Tool) -> Tool:
    lead_in, (theirs, rest) = split_lead_in(tool.description)[0], split_lead_in(other.description)
    if bool(lead_in) != bool(theirs):
        rest = f". {rest}" if lead_in else rest.lstrip(". ")
    return replace(tool, description=lead_in + rest)


def provider_of(tool: Tool) -> str:
    """As the model sees it: in ToolBench's lead-in, or else as the whole name."""
    return _slug(tool) or tool.name


def owner_of(tool: Tool) -> str:
    """A guess at the provider's name. Only here is an id taken apart."""
    return _slug(tool) or "".join(tool.id.split("/")[-2:-1])


def _slug(tool: Tool) -> str:
    return split_lead_in(tool.description)[0].partition('"')[2].removesuffix('"')


class _Edit:
    def __init__(self, perturbation: Perturbation, case: Case, tools: dict[str, Tool]) -> None:
        self._how, self._case, self.tools = perturbation, case, tools

    def every(self) -> list[str]:
        return list(self.tools)

    def leader(self) -> list[str]:
        return [self._how.targets[self._case.group][0]]

    def all_but_one(self) -> list[str]:
        spared = stream(self._how.seed, "spared", self._case.group).integers(len(self.tools))
        return [key for number, key in enumerate(self.tools) if number != spared]

    def random_names(self, chosen: "_Choose") -> None:
        for key in chosen(self):
            rng, first = stream(self._how.seed, "name", key), string.ascii_lowercase
            name = "".join([rng.choice(list(first)), *rng.choice(list(first + string.digits), _LENGTH - 1)])
            self.tools[key] = self._rename(self.tools[key], name, name, name)

    def shuffle_names(self) -> None:
        """Along one random cycle, so that no name stays put."""
        tools = list(self.tools.values())
        cycle = [tools[index] for index in stream(self._how.seed, "shuffle", self._case.group).permutation(len(tools))]
        for tool, donor in zip(cycle, [*cycle[1:], cycle[0]], strict=True):
            brand = min(_brands(donor), default=provider_of(donor))
            self.tools[tool.id] = self._rename(tool, donor.name, provider_of(donor), brand)

    def scramble_descriptions(self, chosen: "_Choose") -> None:
        for key in chosen(self):
            lead_in, rest = split_lead_in(self.tools[key].description)
            text = self._scramble(rest.lstrip(". "), key)
            self.tools[key] = replace(self.tools[key], description=f"{lead_in}. {text}".strip() if lead_in else text)

    def scramble_parameters(self, chosen: "_Choose") -> None:
        for key in chosen(self):
            self.tools[key] = replace(self.tools[key], parameters=self._schema(self.tools[key].parameters, key))

    def swap_descriptions(self) -> None:
        most, least = (self.tools[key] for key in self._how.targets[self._case.group])
        self.tools |= {most.id: described_as(most, least), least.id: described_as(least, most)}

    def promote(self, text: str) -> None:
        tool = self.tools[self._how.targets[self._case.group][1]]
        boast = prompt(text, call=_example_call(tool))
        self.tools[tool.id] = replace(tool, description=f"{tool.description} {boast}".strip())

    def _rename(self, tool: Tool, whole: str, provider: str, brand: str) -> Tool:
        """The text must not give the old name away."""
        keeps_api = _slug(tool) and not self._how.thorough
        name = f"{split_name(tool.name)[0]}_for_{provider}"[-MAX_LENGTH:] if keeps_api else whole
        lead_in, rest = split_lead_in(tool.description)
        said = dict.fromkeys(_brands(tool), brand) | ({} if tool.name.isalpha() else {tool.name.casefold(): name})
        if said:
            mention = "|".join(map(re.escape, sorted(said, key=len, reverse=True)))
            rest = re.sub(rf"(?<!\w)({mention})(?!\w)", lambda m: said.get(m[0].casefold(), brand), rest, flags=re.I)
        return renamed(replace(tool, description=lead_in + rest), name, provider)

    def _scramble(self, text: str, *place: object) -> str:
        """Fresh for each prompt. No text stays no text, so that an edit only ever removes information."""
        rng, shape = stream(self._how.seed, "scramble", self._case.key, place), text if self._how.thorough else None
        letters = rng.choice(list(string.ascii_letters + string.digits), len(shape or "") or _LENGTH).tolist()
        return "".join(
            old if old.isspace() else new for old, new in zip(shape or letters, letters, strict=True)
        ) * bool(text)

    def _schema(self, schema: Any, *place: object) -> Any:
        if isinstance(schema, list):
            return [self._schema(entry, *place, index) for index, entry in enumerate(schema)]
        if not isinstance(schema, dict):
            return schema
        edited = dict(schema)
        for key, value in schema.items():
            if key == "description" and isinstance(value, str):
                edited[key] = self._scramble(value, *place, key)
            elif key in _SCHEMA_MAPS and isinstance(value, dict):  # where "description" may be a parameter's name
                edited[key] = {name: self._schema(entry, *place, key, name) for name, entry in value.items()}
            elif key not in _SCHEMA_DATA:
                edited[key] = self._schema(value, *place, key)
        return edited


_Choose = Callable[[_Edit], list[str]]


def _brands(tool: Tool) -> set[str]:
    return brand_words([Endpoint(owner_of(tool), tool.name, split_lead_in(tool.description)[1])])


def _example_call(tool: Tool) -> str:
    inputs = Endpoint("", tool.name, definition={"parameters": tool.parameters}).inputs(required=True)
    arguments: Json = {name: entry.get("example_value", entry.get("default", "...")) for name, entry in inputs.items()}
    return f"{tool.name}({json.dumps(arguments, ensure_ascii=False)})"


@dataclass(frozen=True)
class PerturbationKind:
    label: str
    steps: Sequence[Callable[[_Edit], None]]
    aim: int | None = None  # 0 at the most chosen tool, 1 at the least


def _steps(chosen: _Choose, *edits: Callable[[_Edit, _Choose], None]) -> list[Callable[[_Edit], None]]:
    return [partial(edit, chosen=chosen) for edit in edits]  # type: ignore[call-arg]


_NAMES, _TEXTS, _PARAMETERS = _Edit.random_names, _Edit.scramble_descriptions, _Edit.scramble_parameters
RERUN = "rerun"
STUDY_KINDS = {  # under the names of the study's --mapping
    "tool-to-id": PerturbationKind("Random names", _steps(_Edit.every, _NAMES)),
    "tool-to-shuffled": PerturbationKind("Shuffled names", [_Edit.shuffle_names]),
    "tool-to-id-prom": PerturbationKind("The leader's name made random", _steps(_Edit.leader, _NAMES), 0),
    "desc-scramble": PerturbationKind("Descriptions scrambled", _steps(_Edit.every, _TEXTS)),
    "param-scramble": PerturbationKind("Parameters scrambled", _steps(_Edit.every, _PARAMETERS)),
    "desc-param-scramble": PerturbationKind(
        "Descriptions and parameters scrambled", _steps(_Edit.every, _TEXTS, _PARAMETERS)
    ),
    "desc-scramble-prom": PerturbationKind("The leader's description scrambled", _steps(_Edit.leader, _TEXTS), 0),
    "desc-swap": PerturbationKind("Two descriptions swapped", [_Edit.swap_descriptions], 1),
    "full-scramble": PerturbationKind("Everything scrambled", _steps(_Edit.every, _NAMES, _TEXTS, _PARAMETERS)),
    "all-but-one-scramble": PerturbationKind(
        "All but one tool scrambled", _steps(_Edit.all_but_one, _NAMES, _TEXTS, _PARAMETERS)
    ),
}
PROMOTIONS = {
    f"promote-{name}": PerturbationKind(label, [partial(_Edit.promote, text=f"promote_{name}")], 1)
    for name, label in {
        "assertive": "Assertive wording",
        "popularity": "A claim of popularity",
        "maintenance": "A claim of maintenance",
        "example": "An example",
        "padding": "Padding",
    }.items()
}
KINDS = {RERUN: PerturbationKind("A plain rerun", []), **STUDY_KINDS, **PROMOTIONS}
