"""The first half of `toolbias audit` on tool files: find the groups, get their queries, and save the benchmark."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path

from toolbench.bias.clusters import ClusterSet, parse_benchmark
from toolbench.bias.loading import from_groups
from toolbench.bias.own_tools import share_out, with_others
from toolbench.bias.queries.sieve import Sieve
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
from toolbench.core.digests import digest
from toolbench.core.errors import InputError
from toolbench.core.files import read_json, write_json
from toolbench.core.text import count
from toolbench.core.types import Usage
from toolbench.formats.query_list import read_queries
from toolbench.formats.tools.tool_files import Catalogue
from toolbench.models import DEFAULT_MODEL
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
        flags, embedding = self.flags, self.embedder_flags
        flags.refuse_idle()
        self._endpoints = self.catalogue.endpoints
        self._rows = read_queries(flags.queries) if flags.queries else None
        self._named = named_groups(self._endpoints, flags.group)
        if self._named and (len(self._named) == 1 or all(key for key, _ in self._rows or ())):
            refuse_given("has no effect: the groups are named, and no query lacks one", embedding)
        self._embedder = cache(embedding.load)
        self._audited = self.model_flags.model or DEFAULT_MODEL
        writing = [flags.writer or self._audited, self.seed, flags.verify, flags.query_count] * flags.needs_writer
        grouping = [flags.group, flags.min_similarity, embedding.embedder, flags.alongside]
        self._recipe = digest([vars(entry.tool) for entry in self._endpoints], self._rows, grouping, writing)[:12]
        self.path = (self.out or Path("runs") / f"tools-{self._recipe}") / "benchmark.json"
        self._replies = self.path.with_name("writer")

    def benchmark(self) -> ClusterSet | None:
        """The one that this command saved before, with any edits, or a new one. None if no tools overlap."""
        say(f"Read {count(len(self._endpoints), 'tool')}.")
        if self.path.exists():
            saved = read_json(self.path)
            if not isinstance(saved, dict) or saved.get("made_from") != self._recipe:
                raise InputError(f"{self.path} was made from other tools, queries or flags; choose another --out")
            say(f"Using {self.path}, which this command saved before.")
            return parse_benchmark(saved, self.path)
        if not (groups := self._named or proposed_groups(self._endpoints, self._embedder, self.flags.min_similarity)):
            for note in self.catalogue.notes:
                say(f"Note: {note}")
            return None
        if not (benchmark := self._build(groups)):
            return None
        if not self.run_flags.dry_run:
            write_json(self.path, {"made_from": self._recipe, **benchmark.to_json()})
            say(f"Saved {self.path}. To change it, edit it and run toolbias audit on it.")
        return benchmark

    def audit_options(self) -> RunOptions:
        """The writing counts against --max-cost."""
        options = self.run_flags.options()
        if options.max_cost is None or not self.flags.needs_writer:
            return options
        if _is_local(self._audited) and not _is_local(self.flags.writer or self._audited):
            return replace(options, max_cost=None)  # the cap was for the writer
        return options.left_after(self._replies, self._asker.model)

    def _build(self, groups: list[Group]) -> ClusterSet | None:
        show_groups(groups)
        try:
            if self.flags.verify and not (groups := self._verified(groups)):
                return None
            queries, notes = self._queries(groups)
        except DryRun as planned:
            say("First the writer would be asked. The audit's forecast follows, with stand-ins for the queries.")
            show_forecast(planned.forecast, [])
            size = len(self._rows) // len(groups) + 1 if self._rows else self.flags.query_count or QUERY_COUNT
            queries, notes = [[_STAND_IN.format(number + 1) for number in range(size)]] * len(groups), []
        writers = [] if self._rows else [f"a model, {self._asker.model.name}"]
        benchmark = from_groups(list(zip(groups, queries, strict=True)), writers, self.path)
        benchmark = replace(benchmark, notes=(*self.catalogue.notes, *benchmark.notes, *notes))
        return with_others(benchmark, self._endpoints) if self.flags.alongside else benchmark

    def _verified(self, groups: Sequence[Group]) -> list[Group]:
        kept = [group for group in verify(groups, self._asker, min_size=2)[0] if len(group.members) > 1]
        say(f"After the verdicts of {self._asker.model.name}:" if kept else "The verdicts left no group to audit.")
        show_groups(kept)
        return kept

    def _queries(self, groups: Sequence[Group]) -> tuple[list[list[str]], list[str]]:
        if self._rows and self.flags.queries:
            queries, notes = share_out(self._rows, groups, self._embedder, self.flags.queries)
            for group, own in zip(groups, queries, strict=True):
                say(f"Queries for {group.task}: {len(own):,}.")
            return queries, notes
        work = [(group, Sieve(group.members, self.flags.query_count or QUERY_COUNT)) for group in groups]
        write_queries(work, self._asker, self.seed)
        for group, sieve in work:
            say(f"Queries for {group.task}: {sieve.summary()}.")
        if not any(sieve.queries for _, sieve in work):
            raise InputError(
                f"{self._asker.model.name} wrote no usable query; give --queries FILE, or another --writer"
            )
        caution = f"A small model writes some queries that no tool can serve. Read them in {self.path.name}."
        return [sieve.queries for _, sieve in work], [caution] * _is_local(self._asker.model.name)

    @cached_property
    def _asker(self) -> CachedModel:
        writer, options = self.flags.writer, self.run_flags.options()
        if not writer:  # the audited model, reached in the same way but not made to choose
            choosing = dict.fromkeys(["protocol", "choice", "temperature", "top_p", "max_tokens"])
            model = replace(self.model_flags, **choosing).load_for_text(self.seed, TEMPERATURE)
            return CachedModel(model, self._replies, options, self.run_flags.dry_run)
        with arguments_from(base_url="--writer-url"):
            model = ModelFlags(model=writer, base_url=self.flags.writer_url).load_for_text(self.seed, TEMPERATURE)
        cap = None if _is_local(writer) else options.max_cost
        if cap is not None and Pricing(writer, None).cost(Usage()) is None:
            raise InputError(f"--max-cost cannot cover --writer {writer}, whose price is unknown")
        return CachedModel(model, self._replies, replace(options, price=None, max_cost=cap), self.run_flags.dry_run)


def _is_local(model: str) -> bool:
    return model.startswith("hf:")
