"""The half of `toolbias audit` that searches for tools before any model sees them."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from toolbench.bias.clusters import ClusterSet
from toolbench.bias.design import Design
from toolbench.bias.retrieval.plan import PLAIN
from toolbench.bias.retrieval.retrievers import load_retriever
from toolbench.bias.retrieval.run import RetrievalJob
from toolbench.bias.retrieval.score import RetrievalScorer
from toolbench.bias.retrieval.stored import SUBFOLDER
from toolbench.bias.run import default_folder, identity_of
from toolbench.catalogue.metadata import is_metadata, read_metadata
from toolbench.cli.defaults import Defaults
from toolbench.cli.flags.given import refuse_given
from toolbench.cli.flags.retriever import RetrieverFlags
from toolbench.cli.flags.spelling import arguments_from
from toolbench.cli.running import report_runs
from toolbench.cli.shell import DONE, say
from toolbench.cli.tool_recipe import named_endpoints
from toolbench.core.digests import digest
from toolbench.core.errors import InputError
from toolbench.core.files import distinct_paths, read_data
from toolbench.core.store import find_run
from toolbench.core.text import count
from toolbench.core.types import Tool
from toolbench.formats.tools.endpoint import Endpoint
from toolbench.formats.tools.tool_files import Catalogue
from toolbench.formats.valid_schema import with_properties
from toolbench.models.base import Model

_TOP_K = 5


def tool_search(flags: RetrieverFlags, inputs: ClusterSet | Catalogue, groups: Sequence[str]) -> "ToolSearch | None":
    if flags.retriever is None:
        refuse_given("needs --retriever", flags)
        return None
    return ToolSearch(flags.retriever, flags, inputs, groups)


class ToolSearch:
    """It reads all its input at once, so that a mistake is refused before a writer is paid."""

    def __init__(
        self, retriever: str, flags: RetrieverFlags, inputs: ClusterSet | Catalogue, groups: Sequence[str]
    ) -> None:
        with arguments_from(base_url="--retriever-url", embedder="--retriever"):
            self._retriever = load_retriever(retriever, flags.retriever_url)
        self._flags = flags

        own = named_endpoints(inputs, groups) if isinstance(inputs, Catalogue) else []
        more, self._notes = _read_catalogue(flags.catalogue)
        self._listed = [_as_offered(endpoint.tool) for endpoint in [*own, *more]]
        if isinstance(inputs, ClusterSet):
            self._listed += inputs.tools  # a quick audit asks about some clusters, yet searches them all

    def report_alone(
        self,
        design: Design,
        limit: int | None,
        defaults: Defaults,
        out: Path | None,
        margin: float,
        *,
        figures: bool,
        dry_run: bool,
    ) -> int:
        job = self._job(design, limit, design.benchmark.notes)
        name = digest(job.identity, self._flags.retriever_url)[:8]
        folder = defaults.folder(out, f"search-{name}")
        if dry_run:
            searches = count(len(job.plan.cases(PLAIN)), "search", "searches")
            say(f"The plan has {searches} among {count(job.settings['tools'], 'tool')}, and no model.")
            say("Dry run: nothing was searched.")
            return DONE

        job.run(folder)
        report_runs(RetrievalScorer(margin), [folder], folder, figures)
        return DONE

    def before_audit(
        self, model: Model, design: Design, limit: int | None, defaults: Defaults, out: Path | None, *, dry_run: bool
    ) -> tuple[Design, Path]:
        """The design that offers what was found, and the audit's folder."""
        job = self._job(design, limit)
        folder = defaults.folder(out, default_folder(model, job.design).name)
        find_run(folder, identity_of(model, job.design))  # another run's folder is refused before it is written to
        if dry_run:
            say("Note: a dry run searches nothing, so its forecast offers each cluster's own tools.")
            return job.design, folder
        return job.run(folder / SUBFOLDER), folder

    def _job(self, design: Design, limit: int | None, notes: Sequence[str] = ()) -> RetrievalJob:
        top_k = self._flags.top_k or _TOP_K
        return RetrievalJob(self._retriever, design, top_k, self._listed, limit, [*notes, *self._notes])


def _read_catalogue(paths: Sequence[Path]) -> tuple[list[Endpoint], list[str]]:
    """The endpoints of these files, and the notes on reading them."""
    catalogue = Catalogue()
    from_metadata = []
    for path in distinct_paths(paths):
        if not path.is_dir() and is_metadata(read_data(path)):
            from_metadata += read_metadata(path)
        else:
            catalogue.read(path)

    if catalogue.unreadable:  # a search that lacked some of its tools would mislead
        raise InputError(catalogue.unreadable[0])
    return [*catalogue.endpoints, *from_metadata], catalogue.notes


def _as_offered(tool: Tool) -> Tool:
    return replace(tool, parameters=with_properties(tool.parameters))
