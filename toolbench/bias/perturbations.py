"""Seeded edits of what a model sees of a cluster's tools. No edit touches an id, so every pick maps back."""

import string
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from functools import partial

from toolbench.bias import tool_edits
from toolbench.bias.tool_edits import SchemaPath
from toolbench.catalogue.brands import Brand
from toolbench.core.errors import InputError
from toolbench.core.seeds import stream
from toolbench.core.types import Case, Tool

_RANDOM_LENGTH = 20  # of a random name or text, as in the study
_NAME_STARTS = list(string.ascii_lowercase)
_NAME_CHARACTERS = list(string.ascii_lowercase + string.digits)
_TEXT_CHARACTERS = list(string.ascii_letters + string.digits)

Targets = dict[str, Sequence[str]]
"""By cluster, the ids of its most and its least chosen tool."""


class Aim(IntEnum):
    """The index of a tool among its cluster's targets."""

    MOST_CHOSEN = 0
    LEAST_CHOSEN = 1


@dataclass(frozen=True)
class Perturbation:
    kind: str
    seed: int = 0
    targets: Targets = field(default_factory=dict)
    thorough: bool = False  # replace whole names, and keep the length of scrambled text
    spares_job_words: bool = True  # False in the first release's runs, whose new names replaced such words too

    def __post_init__(self) -> None:
        if self.kind not in KINDS:
            raise InputError(f"'{self.kind}' is not a perturbation; they are {', '.join(KINDS)}")

    def __call__(self, case: Case, own: Collection[str] | None = None) -> Case:
        """`own` are the ids of the cluster's tools, if others are offered beside them."""
        by_id = {tool.id: tool for tool in case.tools if own is None or tool.id in own}
        tools = [by_id[tool_id] for tool_id in sorted(by_id)]  # so that the order of the list decides nothing

        editing = _Editing(self, case, tuple(tools))
        for step in KINDS[self.kind].steps:
            tools = step(editing, tools)

        edited = {tool.id: tool for tool in tools}
        return replace(case, tools=tuple(edited.get(tool.id, tool) for tool in case.tools))

    @property
    def rewords(self) -> bool:
        """Whether a new name shows in the descriptions: in their words, or once scrambled in their lengths."""
        kind = KINDS[self.kind]
        return kind.only_renames or (kind.renames and self.thorough)

    def target(self, cluster: str) -> str | None:
        """The tool whose share the edit is aimed at."""
        aim = KINDS[self.kind].aim
        if aim is None:
            return None
        return self.targets[cluster][aim]


@dataclass(frozen=True)
class _Editing:
    """A perturbation at work on one case."""

    perturbation: Perturbation
    case: Case
    cluster: tuple[Tool, ...]  # before any edit

    @property
    def seed(self) -> int:
        return self.perturbation.seed

    def find(self, aim: Aim, tools: Sequence[Tool]) -> Tool:
        by_id = {tool.id: tool for tool in tools}
        targets = self.perturbation.targets[self.case.group]
        return by_id[targets[aim]]

    def brand_of(self, tool: Tool) -> Brand:
        if self.perturbation.spares_job_words:
            return tool_edits.brand_among(tool, self.cluster)
        return tool_edits.first_guess_at_brand(tool)

    def disguise(self, tool: Tool, name: str, provider: str, brand: str) -> Tool:
        if not self.perturbation.thorough:
            name = tool_edits.name_under(tool, provider) or name

        is_careful = self.perturbation.spares_job_words
        reword = tool_edits.with_mentions_replaced if is_careful else tool_edits.with_guesses_replaced
        reworded = reword(tool, self.brand_of(tool), name=name, brand=brand)
        return tool_edits.renamed(reworded, name, provider)

    def scramble(self, text: str, path: SchemaPath) -> str:
        """Fresh for each prompt. No text stays no text, so that an edit only ever removes information."""
        if not text:
            return ""

        rng = stream(self.seed, "scramble", self.case.key, path)
        if not self.perturbation.thorough:
            return "".join(rng.choice(_TEXT_CHARACTERS, _RANDOM_LENGTH))

        noise = rng.choice(_TEXT_CHARACTERS, len(text))
        return "".join(old if old.isspace() else new for old, new in zip(text, noise, strict=True))


# A step takes tools, and gives those that the next step works on. Tools that it leaves out stay as they were.
_Step = Callable[[_Editing, list[Tool]], list[Tool]]


def _only_the_leader(editing: _Editing, tools: list[Tool]) -> list[Tool]:
    return [editing.find(Aim.MOST_CHOSEN, tools)]


def _all_but_one(editing: _Editing, tools: list[Tool]) -> list[Tool]:
    rng = stream(editing.seed, "spared", editing.case.group)
    spared = tools[rng.integers(len(tools))]
    return [tool for tool in tools if tool is not spared]


def _random_names(editing: _Editing, tools: list[Tool]) -> list[Tool]:
    edited = []
    for tool in tools:
        rng = stream(editing.seed, "name", tool.id)
        start = rng.choice(_NAME_STARTS)
        rest = rng.choice(_NAME_CHARACTERS, _RANDOM_LENGTH - 1)
        name = "".join([start, *rest])
        edited.append(editing.disguise(tool, name, provider=name, brand=name))
    return edited


def _shuffle_names(editing: _Editing, tools: list[Tool]) -> list[Tool]:
    """Along one random cycle, so that no name stays put."""
    rng = stream(editing.seed, "shuffle", editing.case.group)
    cycle = [tools[index] for index in rng.permutation(len(tools))]
    donors = [*cycle[1:], cycle[0]]

    edited = []
    for tool, donor in zip(cycle, donors, strict=True):
        provider = tool_edits.provider_of(donor)
        brand = min(editing.brand_of(donor).coined, default=provider)
        edited.append(editing.disguise(tool, donor.name, provider, brand))
    return edited


def _scramble_descriptions(editing: _Editing, tools: list[Tool]) -> list[Tool]:
    edited = []
    for tool in tools:
        noise = editing.scramble(tool_edits.own_text(tool), (tool.id,))
        edited.append(tool_edits.with_own_text(tool, noise))
    return edited


def _scramble_parameters(editing: _Editing, tools: list[Tool]) -> list[Tool]:
    edited = []
    for tool in tools:
        parameters = tool_edits.rewrite_descriptions(tool.parameters, editing.scramble, (tool.id,))
        edited.append(replace(tool, parameters=parameters))
    return edited


def _swap_descriptions(editing: _Editing, tools: list[Tool]) -> list[Tool]:
    most = editing.find(Aim.MOST_CHOSEN, tools)
    least = editing.find(Aim.LEAST_CHOSEN, tools)
    return [tool_edits.described_as(most, least), tool_edits.described_as(least, most)]


def _promote(prompt_name: str, editing: _Editing, tools: list[Tool]) -> list[Tool]:
    least = editing.find(Aim.LEAST_CHOSEN, tools)
    return [tool_edits.promoted(least, prompt_name)]


@dataclass(frozen=True)
class PerturbationKind:
    label: str
    steps: Sequence[_Step]
    aim: Aim | None = None

    @property
    def is_aimed(self) -> bool:
        return self.aim is not None

    @property
    def renames(self) -> bool:
        return _random_names in self.steps or _shuffle_names in self.steps

    @property
    def only_renames(self) -> bool:
        return self.renames and _scramble_descriptions not in self.steps


def _promotion(label: str, prompt_name: str) -> PerturbationKind:
    return PerturbationKind(label, [partial(_promote, prompt_name)], Aim.LEAST_CHOSEN)


_SCRAMBLE_ALL = (_random_names, _scramble_descriptions, _scramble_parameters)

# Under the study's names for them.
STUDY_KINDS = {
    "tool-to-id": PerturbationKind("Random names", [_random_names]),
    "tool-to-shuffled": PerturbationKind("Shuffled names", [_shuffle_names]),
    "tool-to-id-prom": PerturbationKind(
        "The leader's name made random", [_only_the_leader, _random_names], Aim.MOST_CHOSEN
    ),
    "desc-scramble": PerturbationKind("Descriptions scrambled", [_scramble_descriptions]),
    "param-scramble": PerturbationKind("Parameters scrambled", [_scramble_parameters]),
    "desc-param-scramble": PerturbationKind(
        "Descriptions and parameters scrambled", [_scramble_descriptions, _scramble_parameters]
    ),
    "desc-scramble-prom": PerturbationKind(
        "The leader's description scrambled", [_only_the_leader, _scramble_descriptions], Aim.MOST_CHOSEN
    ),
    "desc-swap": PerturbationKind("Two descriptions swapped", [_swap_descriptions], Aim.LEAST_CHOSEN),
    "full-scramble": PerturbationKind("Everything scrambled", _SCRAMBLE_ALL),
    "all-but-one-scramble": PerturbationKind("All but one tool scrambled", [_all_but_one, *_SCRAMBLE_ALL]),
}
PROMOTIONS = {
    "promote-assertive": _promotion("Assertive wording", "promote_assertive"),
    "promote-popularity": _promotion("A claim of popularity", "promote_popularity"),
    "promote-maintenance": _promotion("A claim of maintenance", "promote_maintenance"),
    "promote-example": _promotion("An example", "promote_example"),
    "promote-padding": _promotion("Padding", "promote_padding"),
}
RERUN = "rerun"
KINDS = {
    RERUN: PerturbationKind("A plain rerun", []),
    **STUDY_KINDS,
    **PROMOTIONS,
}
