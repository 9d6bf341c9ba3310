"""What an audit's manifest.json holds."""

from collections.abc import Mapping, Sequence
from typing import Literal, NotRequired

from pydantic import SkipValidation
from typing_extensions import TypedDict

from toolbench.bias.orderings import Ordering
from toolbench.bias.result import Until
from toolbench.models.base import ModelIdentity


class StoredPerturbation(TypedDict):
    kind: str
    seed: int
    targets: dict[str, Sequence[str]]
    thorough: bool
    spares_job_words: NotRequired[bool]  # only if it rewords, and never in the first release


class StoredMerge(TypedDict):
    name: str
    entry: dict[str, object]  # as a gateway file holds it


class StoredOffers(TypedDict):
    method: str
    kept: dict[str, list[str]]
    normalise: bool
    merged: NotRequired[dict[str, StoredMerge]]  # by cluster


class RetrievalSettings(TypedDict):
    retriever: str
    source: str | None  # a digest of the user's file
    top_k: int
    tools: int  # in the catalogue
    catalogue: str  # a digest of them, in their order


class DesignSettings(TypedDict):
    seed: int
    ordering: Ordering
    system_prompt: str
    perturbation: NotRequired[StoredPerturbation]
    offers: NotRequired[StoredOffers]
    any_script: NotRequired[bool]  # only if a name was sent in another script
    retrieval: NotRequired[RetrievalSettings]


class StoredDesign(DesignSettings):
    benchmark: Mapping[str, object]  # as a benchmark file holds it


class AuditIdentity(StoredDesign):
    kind: Literal["bias"]
    model: SkipValidation[ModelIdentity]  # a user's own model may describe itself in any way


class AuditSession(TypedDict):
    """One command's sitting. The keys from `precise_after` on are written as it ends, so a killed one lacks them."""

    location: str
    limit: int | None
    precision: float | None
    until: NotRequired[Until | None]  # absent in the first release, whose `precision` asked whole queries
    margin: NotRequired[float]  # of the verdict that it waited for
    precise_after: NotRequired[int]  # the whole queries a cluster at which `precision` was met
    met_after: NotRequired[int]  # the look, in trials a cluster, at which a run that asks new queries first stopped
    stopped: NotRequired[str | None]
    notes: NotRequired[list[str]]
