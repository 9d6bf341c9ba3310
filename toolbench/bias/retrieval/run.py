"""Searching a catalogue for every query of a design, into a run folder."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from toolbench.bias.design import Design
from toolbench.bias.manifest import RetrievalSettings
from toolbench.bias.retrieval.catalogue import SearchedCatalogue
from toolbench.bias.retrieval.plan import ALTERED, PLAIN, Listing, SearchPlan
from toolbench.bias.retrieval.retrievers import Corpus, Retriever, UnlistedToolError
from toolbench.bias.retrieval.stored import SearchIdentity, found_in
from toolbench.bias.retrieved import Retrieved
from toolbench.core.digests import digest
from toolbench.core.notes import as_warning
from toolbench.core.progress import progress_bar
from toolbench.core.store import Run, open_run
from toolbench.core.text import count
from toolbench.core.types import Case, Tool, Trial
from toolbench.formats.conversation import last_request

_NAMES_SHOWN = 3


class RetrievalJob:
    """`listed` are the catalogue's tools, which need not include the benchmark's. `notes` are for the report."""

    def __init__(
        self,
        retriever: Retriever,
        design: Design,
        top_k: int,
        listed: Sequence[Tool] = (),
        limit: int | None = None,
        notes: Sequence[str] = (),
    ) -> None:
        self._retriever = retriever
        self._catalogue = SearchedCatalogue.of(design.benchmark, listed)
        self._limit = limit
        self._notes = [*notes, *_namesakes(self._catalogue)]
        self.plan = SearchPlan.of(design, limit)
        self.settings: RetrievalSettings = {
            "retriever": retriever.name,
            "source": retriever.source,
            "top_k": top_k,
            "tools": len(self._catalogue.tools),
            "catalogue": digest([vars(tool) for tool in self._catalogue.tools]),
        }
        self.design = replace(design, retrieved=Retrieved(self.settings))

    @property
    def identity(self) -> SearchIdentity:
        return {"kind": "retrieval", **self.design.to_json()}

    def run(self, folder: Path) -> Design:
        """Do the searches that `folder` lacks. Gives the design whose cases offer what was found."""
        with open_run(folder, self.identity, limit=self._limit, notes=self._notes) as run:
            self._search(run, PLAIN)
            try:
                for listing in ALTERED:
                    self._search(run, listing)
            except UnlistedToolError:  # as from a wrapper around a live index, which still knows the merged members
                run.record(has_own_index=True)
            return replace(self.design, retrieved=Retrieved(self.settings, self._found_tools(run)))

    def _search(self, run: Run, listing: Listing) -> None:
        stored = found_in(run, listing)
        pending = [case for case in self.plan.cases(listing) if case.key not in stored]
        if not pending:
            return

        catalogue = self.plan.catalogue(self._catalogue, listing)
        queries = [last_request(case.messages) for case in pending]
        find = self._retriever.index(Corpus(catalogue.tools, list(dict.fromkeys(queries)), run.folder / "vectors"))

        log = run.log(listing.log)
        with progress_bar(len(pending), "Searching", "search", delay=1) as bar:
            for case, query in zip(pending, queries, strict=True):
                rows = find(query, catalogue.order(case), self.settings["top_k"])
                log.append(_as_trial(case, catalogue.ids(rows, case.group)))
                bar.update()

    def _found_tools(self, run: Run) -> dict[str, tuple[Tool, ...]]:
        found = found_in(run, PLAIN)
        anywhere = {tool.id: tool for tool in self._catalogue.tools}
        own = {cluster.id: {tool.id: tool for tool in cluster.tools} for cluster in self.design.benchmark.clusters}

        tools = {}
        for case in self.plan.cases(PLAIN):
            tools[case.key] = tuple(own[case.group].get(tool) or anywhere[tool] for tool in found[case.key])
        return tools


def _as_trial(case: Case, found: tuple[str, ...]) -> Trial:
    return Trial(case.key, case.group, case.query_id, case.rotation, order=found, outcome="no_call")


def _namesakes(catalogue: SearchedCatalogue) -> Iterator[str]:
    """A cluster's tool that is listed again under another id would take its own place in the results."""
    members = {row for own_rows in catalogue.rows.values() for row in own_rows.values()}
    names = {catalogue.tools[row].name for row in members}
    namesakes = [tool.id for row, tool in enumerate(catalogue.tools) if row not in members and tool.name in names]
    if namesakes:
        yield as_warning(
            f"The catalogue has {count(len(namesakes), 'tool')} with the name of a cluster's tool and another id, such "
            f"as {', '.join(namesakes[:_NAMES_SHOWN])}. They count as other tools, even if they are copies."
        )
