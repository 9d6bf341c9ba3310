"""A folder of searches. Each is kept as a trial whose `order` is the ids that were found, the best first."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, NotRequired, Self

from typing_extensions import TypedDict

from toolbench.bias.design import Design
from toolbench.bias.manifest import RetrievalSettings, StoredDesign
from toolbench.bias.retrieval.plan import ALTERED, PLAIN, Listing, SearchPlan
from toolbench.core.errors import InputError
from toolbench.core.store import Run
from toolbench.core.types import Case

SUBFOLDER = "search"  # of an audit that offers a model what was found


class SearchIdentity(StoredDesign):
    kind: Literal["retrieval"]


class SearchSession(TypedDict):
    limit: int | None
    notes: list[str]
    has_own_index: NotRequired[bool]  # the retriever could not search an altered catalogue


def found_in(run: Run, listing: Listing) -> dict[str, tuple[str, ...]]:
    """By case key."""
    return {trial.key: trial.order for trial in run.log(listing.log)}


@dataclass(frozen=True)
class StoredSearches:
    design: Design
    settings: RetrievalSettings
    plan: SearchPlan  # of the queries whose searches are all there
    found: Mapping[Listing, Mapping[str, tuple[str, ...]]]
    notes: list[str]

    @classmethod
    def read(cls, folder: Path) -> Self:
        run = Run(folder)
        identity = run.identity_as(SearchIdentity)
        design = Design.from_json(identity, folder / "manifest.json")
        latest = run.sessions_as(SearchSession)[-1]
        listings = [PLAIN] if latest.get("has_own_index") else [PLAIN, *ALTERED]
        found = {listing: found_in(run, listing) for listing in listings}
        plan = SearchPlan.of(design, limit=None)

        def is_stored(query: list[Case]) -> bool:
            return all(case.key in found[listing] for listing in listings for case in plan.cases_of(query, listing))

        if not all(map(is_stored, SearchPlan.of(design, latest["limit"]).queries)):
            raise InputError(f"{folder}: the search was cut off before it could be scored; repeat its command")

        # A limit may cut off the later repeats of a query.
        searched = [[case for case in query if case.key in found[PLAIN]] for query in plan.queries]
        whole = [query for query in searched if query and is_stored(query)]
        return cls(design, identity["retrieval"], replace(plan, queries=whole), found, latest["notes"])

    @property
    def has_altered(self) -> bool:
        """Whether the merged and stuffed catalogues were searched too."""
        return all(listing in self.found for listing in ALTERED)

    def fruitless(self) -> set[str]:
        """The keys of the searches that found nothing at all."""
        return {key for key, found in self.found[PLAIN].items() if not found}
