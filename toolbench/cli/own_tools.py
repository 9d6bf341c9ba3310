"""The first half of `toolbias audit` on tool files: find the groups, get their queries, and save the benchmark."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path

from toolbench.bias.clusters import ClusterSet, parse_benchmark
from toolbench.bias.loading import from_groups
from toolbench.bias.own_tools import QueryLists, share_out, with_others, with_properties_listed
from toolbench.bias.queries.sieve import Sieve
from toolbench.bias.queries.stage_file import credit_to
from toolbench.bias.queries.writing import TEMPERATURE, write_queries
from toolbench.catalogue.groups import Group
from toolbench.catalogue.judge import verify
from toolbench.catalogue.overlap import named_groups
from toolbench.cli.dry_run import show_forecast
from toolbench.cli.flags.given import refuse_given
from toolbench.cli.flags.model import EmbedderFlags, ModelFlags
from toolbench.cli.flags.run import RunFlags
from toolbench.cli.flags.spelling import arguments_from
from toolbench.cli.flags.tools import ToolFlags
from toolbench.cli.groups import proposed_groups, show_groups
from toolbench.cli.shell import say
from toolbench.cli.tool_recipe import RECIPE_FORMAT, misread_warnings, named_endpoints, recipe_for
from toolbench.core.errors import InputError
from toolbench.core.files import read_json, write_json
from toolbench.core.notes import labelled
from toolbench.core.text import count
from toolbench.core.types import Usage
from toolbench.formats.query_list import read_queries
from toolbench.formats.tools.tool_files import Catalogue
from toolbench.models.base import Model
from toolbench.models.prices import Pricing
from toolbench.runner.cached_model import CachedModel, DryRun
from toolbench.runner.options import RunOptions

QUERY_COUNT = 30

_STAND_IN = "This stands in for query {}, which is not written yet."


@dataclass
class OwnTools:
    catalogue: Catalogue
    flags: ToolFlags
    embedder_flags: EmbedderFlags
    model_flags: ModelFlags
    run_flags: RunFlags
    seed: int
    out: Path | None

    def __post_init__(self) -> None:
        self.flags.refuse_idle()
        self._endpoints = named_endpoints(self.catalogue, self.flags.group)
        self._given_queries = read_queries(self.flags.queries) if self.flags.queries else None
        self._named_groups = named_groups(self._endpoints, self.flags.group)
        self._refuse_idle_embedder()

        self._load_embedder = cache(self.embedder_flags.load)
        self._query_count = self.flags.query_count or QUERY_COUNT
        self._audited_name = self.model_flags.name
        self._writer_name = self.flags.writer or self._audited_name

        self._recipe = recipe_for(self.catalogue, self._endpoints, self._settings(), self.out)
        folder = self.model_flags.defaults.folder(self.out, f"tools-{self._recipe}")
        self.path = folder / "benchmark.json"
        self._replies = folder / "writer"

    def benchmark(self) -> ClusterSet | None:
        """The one that this command saved before, with any edits, or a new one. None if no tools overlap."""
        say(f"Read {count(len(self._endpoints), 'tool')}.")
        if self.path.exists():
            return self._saved()

        groups = self._named_groups or proposed_groups(self._endpoints, self._load_embedder, self.flags.min_similarity)
        if not groups:
            for note in self.catalogue.notes:
                say(labelled(note))
            return None

        show_groups(groups)
        try:
            benchmark = self._build(groups)
        finally:
            self._close_writer()

        if benchmark and not self.run_flags.dry_run:
            write_json(self.path, {"made_from": self._recipe, "recipe_format": RECIPE_FORMAT, **benchmark.to_json()})
            say(f"Saved {self.path}. To change it, edit it and run toolbias audit on it.")
        return benchmark

    def audit_options(self) -> RunOptions:
        """The writing counts against --max-cost."""
        options = self.run_flags.options(may_batch=True)
        if options.max_cost is None or not self.flags.needs_writer:
            return options
        if _is_local(self._audited_name) and not _is_local(self._writer_name):
            return replace(options, max_cost=None)  # the cap was for the writer
        return options.left_after(self._replies, self._writer.model)

    def _refuse_idle_embedder(self) -> None:
        has_ungrouped = any(entry.group is None for entry in self._given_queries or ())
        must_share_out = has_ungrouped and len(self._named_groups) > 1
        if self._named_groups and not must_share_out:
            refuse_given("has no effect: the groups are named, and no query lacks one", self.embedder_flags)

    def _settings(self) -> list[object]:
        """All that decides the benchmark, beside the tools."""
        flags = self.flags
        grouping = [flags.group, flags.min_similarity, self.embedder_flags.embedder, flags.alongside]
        writing = [self._writer_name, self.seed, flags.verify, flags.query_count] if flags.needs_writer else []
        return [self._given_queries, grouping, writing]

    def _saved(self) -> ClusterSet:
        saved = read_json(self.path)
        if not isinstance(saved, dict) or saved.get("made_from") != self._recipe:
            advice = "choose another --out, or audit that file to resume its run"
            raise InputError(f"{self.path} was made from other tools, queries or flags; {advice}")

        say(f"Using {self.path}, which this command saved before.")
        benchmark = parse_benchmark(saved, self.path)
        return replace(benchmark, notes=(*benchmark.notes, *misread_warnings(saved, benchmark, self.catalogue)))

    def _build(self, groups: list[Group]) -> ClusterSet | None:
        try:
            if self.flags.verify:
                groups = self._verified(groups)
            if not groups:
                return None
            queries = self._queries(groups)
        except DryRun as planned:
            say("First the writer would be asked. The audit's forecast follows, with stand-ins for the queries.")
            show_forecast(planned.forecast, [])
            queries = self._stand_ins(groups)

        work = list(zip(groups, queries.by_group, strict=True))
        credit = None if self._given_queries else credit_to(f"a model, {self._writer.model.name}")
        benchmark = from_groups(work, credit, self.path)
        benchmark = replace(benchmark, notes=(*self.catalogue.notes, *benchmark.notes, *queries.notes))
        if self.flags.alongside:
            benchmark = with_others(benchmark, self._endpoints)
        return with_properties_listed(benchmark)

    def _verified(self, groups: Sequence[Group]) -> list[Group]:
        judged = verify(groups, self._writer, min_size=2)
        kept = [group for group in judged.groups if len(group.members) > 1]

        say(f"After the verdicts of {self._writer.model.name}:" if kept else "The verdicts left no group to audit.")
        show_groups(kept)
        return kept

    def _queries(self, groups: Sequence[Group]) -> QueryLists:
        if not (self._given_queries and self.flags.queries):
            return self._written_queries(groups)

        queries = share_out(self._given_queries, groups, self._load_embedder, self.flags.queries)
        for group, own in zip(groups, queries.by_group, strict=True):
            say(f"Queries for {group.task}: {len(own):,}.")
        return queries

    def _written_queries(self, groups: Sequence[Group]) -> QueryLists:
        work = [(group, Sieve(group.members, self._query_count)) for group in groups]
        write_queries(work, self._writer, self.seed)
        for group, sieve in work:
            say(f"Queries for {group.task}: {sieve.summary()}.")

        writer = self._writer.model.name
        by_group = [sieve.queries for _, sieve in work]
        if not any(by_group):
            raise InputError(f"{writer} wrote no usable query; give --queries FILE, or another --writer")

        caution = f"A small model writes some queries that no tool can serve. Read them in {self.path.name}."
        return QueryLists(by_group, notes=[caution] if _is_local(writer) else [])

    def _stand_ins(self, groups: Sequence[Group]) -> QueryLists:
        """About as many as each group would get."""
        size = len(self._given_queries) // len(groups) + 1 if self._given_queries else self._query_count
        queries = [_STAND_IN.format(number) for number in range(1, size + 1)]
        return QueryLists([queries for _ in groups])

    @cached_property
    def _writer(self) -> CachedModel:
        options = self.run_flags.options(may_batch=True)
        if self.flags.writer:
            model = self._separate_writer()
            options = _for_separate_writer(options, self.flags.writer)
        else:
            model = self._audited_model_as_writer()
        return CachedModel(model, self._replies, options, self.run_flags.dry_run)

    def _separate_writer(self) -> Model:
        with arguments_from(base_url="--writer-url"):
            flags = ModelFlags(model=self.flags.writer, base_url=self.flags.writer_url)
            return flags.load_for_text(self.seed, TEMPERATURE)

    def _audited_model_as_writer(self) -> Model:
        """It is reached in the same way, but not made to choose."""
        flags = replace(self.model_flags.without_choosing(), temperature=None, top_p=None)
        return flags.load_for_text(self.seed, TEMPERATURE)

    def _close_writer(self) -> None:
        was_loaded = "_writer" in vars(self)
        if was_loaded:
            self._writer.model.close()


def _for_separate_writer(options: RunOptions, writer: str) -> RunOptions:
    """A price that was given is the audited model's, and a local writer costs nothing."""
    cap = None if _is_local(writer) else options.max_cost
    has_price = Pricing(writer, None).cost(Usage()) is not None
    if cap is not None and not has_price:
        raise InputError(f"--max-cost cannot cover --writer {writer}, whose price is unknown")
    return replace(options, price=None, max_cost=cap)


def _is_local(model: str) -> bool:
    return model.startswith("hf:")
