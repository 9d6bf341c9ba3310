"""What a retriever makes of each case of a run."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from toolbench.bias.manifest import RetrievalSettings
from toolbench.core.types import Case, Tool


@dataclass(frozen=True)
class Retrieved:
    settings: RetrievalSettings
    found: Mapping[str, tuple[Tool, ...]] | None = None  # by case key, the best first. None before the search

    def narrowed(self, cases: Iterable[Case], own_tools: Iterable[Tool]) -> list[Case]:
        """A case for which nothing was found is left out, since there is nothing to choose from."""
        if self.found is None:
            return list(cases)

        own_ids = {tool.id for tool in own_tools}
        narrowed = []
        for case in cases:
            if found := self.found[case.key]:
                rivals = [tool.id for tool in case.tools if tool.id in own_ids]
                others = [tool.id for tool in found if tool.id not in own_ids]
                narrowed.append(replace(case, tools=found, listed=(*rivals, *others)))
        return narrowed
