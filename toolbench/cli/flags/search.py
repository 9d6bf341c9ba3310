"""The flags that limit a search."""

from dataclasses import dataclass, replace
from typing import Annotated

from cyclopts import Group, Parameter
from cyclopts.validators import Number

from toolbench.cli.flags.values import Count
from toolbench.inference.search.harness import Limits

Depth = Annotated[int, Parameter(validator=Number(gte=1, lte=120))]


@Parameter(name="*", group=Group("Search", sort_key=2))
@dataclass(frozen=True, kw_only=True)
class SearchFlags:
    max_query_count: Count | None = None
    "The most model calls for one task, ranking included. 200 for ToolBench queries and 60 for worlds."
    single_chain_max_step: Depth | None = None
    "The depth limit in nodes; a step takes two or three. 12 for ToolBench queries and 30 for worlds."
    max_observation_length: Count = Limits.observation
    "Tool results are cut to this many characters."

    def over(self, limits: Limits) -> Limits:
        return replace(
            limits,
            depth=self.single_chain_max_step or limits.depth,
            queries=self.max_query_count or limits.queries,
            observation=self.max_observation_length,
        )
