"""What a mitigation makes of each case of a run."""

from dataclasses import dataclass, replace

from toolbench.balance import normaliser
from toolbench.core.types import Case


@dataclass(frozen=True)
class Offers:
    method: str
    kept: dict[str, list[str]]  # tool ids by case key. Any other case keeps all its tools
    normalise: bool = False  # whether descriptions are rewritten in neutral words

    def __call__(self, case: Case) -> Case:
        listed = {tool.id: tool for tool in case.tools}
        kept_ids = self.kept.get(case.key, listed)
        tools = [listed[tool_id] for tool_id in kept_ids]

        if self.normalise:
            tools = [replace(tool, description=normaliser.normalise(tool.description)) for tool in tools]
        return replace(case, tools=tuple(tools), listed=tuple(listed))
