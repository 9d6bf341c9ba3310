"""The shape of published.json, which says what each of the study's runs was. A tag is the study's name for a run."""

from functools import cache
from pathlib import Path
from typing import NotRequired

from typing_extensions import TypedDict

from toolbench.core.files import checked, read_json

Setting = str | float


class PublishedRow(TypedDict):
    name: str
    runs: list[str]  # tags
    published: list[float]  # δ_API, δ_pos and δ_model
    published_sd: NotRequired[list[float]]


class AblationPoint(TypedDict):
    value: Setting
    runs: list[str]  # tags
    no_positions: NotRequired[bool]  # the recorded positions mean nothing


class Ablation(TypedDict):
    axis: str  # the setting that was varied
    settings: dict[str, Setting]  # where they differ from the main table's
    points: list[AblationPoint]


class PretrainingFacts(TypedDict):
    model: str
    cluster: int  # counted from 1, as is the target's
    endpoint: int
    prompts: int
    steps: list[int]  # of the checkpoints, from 0
    published: list[float]  # the target's share at each


class StudyFacts(TypedDict):
    commit: str  # of the study's repository
    benchmark: str  # the fingerprint of its endpoints and queries
    settings: dict[str, Setting]  # of the main table
    models: dict[str, PublishedRow]  # by the tag of the model's first run
    mitigation: dict[str, PublishedRow]
    ablations: dict[str, Ablation]
    perturbations: dict[str, dict[str, list[str]]]  # tags, by the tag of the plain run and then by the edit
    pretraining: PretrainingFacts
    earlier_cluster_1: list[str]  # the tags of the runs from before that cluster was changed


@cache
def facts() -> StudyFacts:
    path = Path(__file__).with_name("published.json")
    return checked(StudyFacts, read_json(path), path)
