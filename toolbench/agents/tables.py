"""The tools of worlds: lookups in their tables, some of them broken."""

from collections.abc import Sequence

from toolbench.agents.worlds import Lookup, LookupTool, World
from toolbench.core.digests import digest
from toolbench.inference.environments.base import ApiRequest, Environment, Observation, Status, failure

_FAULTS = {
    "down": Status.NOT_WORKING,
    "unauthorized": Status.UNAUTHORIZED,
    "unsubscribed": Status.UNSUBSCRIBED,
    "timeout": Status.TIMEOUT,
}


class Tables(Environment):
    def __init__(self, worlds: Sequence[World]) -> None:
        self._tools: dict[tuple[str, str], tuple[World, Lookup, LookupTool]] = {}
        for world in worlds:
            for job in world.jobs:
                for tool in job.tools:
                    self._tools[world.id, tool.name] = (world, job, tool)

        content = digest([world.model_dump(exclude={"tasks"}) for world in worlds])[:16]
        self.identity = {"kind": "tables", "content": content}
        self.note = "The tools look up fixed tables, and some of them are broken on purpose."

    def respond(self, request: ApiRequest) -> Observation:
        world, job, tool = self._tools[request.target.tool, request.target.api.name]
        if tool.fault in _FAULTS:
            return failure(_FAULTS[tool.fault], "table")

        missing = [column for column in job.takes if column not in request.arguments]
        if missing:
            return failure(Status.MESSAGE_ERROR, "table", f"The argument {missing[0]} is missing.")
        if tool.fault == "busy" and not request.repeat:
            return failure(Status.TOO_MANY_REQUESTS, "table")

        found = None if tool.fault == "empty" else world.look_up(job, request.arguments)
        return Observation(Status.OK, found or {}, source="table")
