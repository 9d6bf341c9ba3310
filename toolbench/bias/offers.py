"""What a mitigation makes of each case of a run."""

from dataclasses import dataclass, replace

from toolbench.balance import normaliser
from toolbench.core.types import Case


@dataclass(frozen=True)
class Offers:
    method: str
    kept: dict[str, list[str]]  # tool ids by case key. Any other case keeps all its tools
    normalise: bool = False

    def __call__(self, case: Case) -> Case:
        listed = {tool.id: tool for tool in case.tools}
        tools = [listed[key] for key in self.kept.get(case.key, listed)]
        if self.normalise:
            tools = [replace(tool, description=normaliser.normalise(tool.description)) for tool in tools]
        return replace(case, tools=tuple(tools), listed=tuple(listed))
