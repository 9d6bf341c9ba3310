"""The one tool that stands for a group."""

import json
from collections.abc import Mapping
from difflib import get_close_matches

import mcp_types as types
from mcp.shared.exceptions import MCPError

from toolbench.balance.routing import Assignment, RoutedCall
from toolbench.balance.translation import Translation
from toolbench.core.types import Json
from toolbench.formats.tool_schema import list_at, map_at
from toolbench.gateway.caller import Caller
from toolbench.gateway.config import GroupConfig
from toolbench.gateway.lists import TOOLS
from toolbench.gateway.relay import NoAnswerError, is_up, needs_input, relay, wait_for_one
from toolbench.gateway.upstream import Upstream

_STATE_PREFIX = "toolbias.member:"


class GroupTool:
    def __init__(self, config: GroupConfig, upstreams: Mapping[str, Upstream]) -> None:
        self.config = config
        self._upstreams = {reference: upstreams[member.server] for reference, member in config.members.items()}
        self._fitting: dict[str, Translation] = {}  # the members that the file and their live schemas agree on

    @property
    def definition(self) -> Json:
        """It comes from the file alone, so it never changes."""
        entry = self.config.entry
        definition = {"name": self.config.route.name, "description": entry.description, "inputSchema": entry.parameters}
        return definition | {"annotations": entry.annotations} if entry.annotations else definition

    def check(self) -> list[str]:
        """Compares the file with the schemas of the servers that are up, and sets aside each member that differs."""
        problems = []
        for reference, member in self.config.members.items():
            upstream = self._upstreams[reference]
            if not is_up(upstream):
                continue

            self._fitting.pop(reference, None)
            tools = upstream.lists[TOOLS]
            if member.tool not in tools:
                nearest = ", ".join(get_close_matches(member.tool, tools, n=5, cutoff=0)) or "none"
                problems.append(f"{reference} is not among its server's tools; the nearest are {nearest}")
                continue

            translation = self.config.live_translation(member, tools[member.tool])
            if problem := self.config.misfit(translation):
                problems.append(f"{reference} {problem}")
            else:
                self._fitting[reference] = translation
        return problems

    async def call(self, params: Json, caller: Caller) -> Json:
        arguments = map_at(params, "arguments")
        missing = [name for name in list_at(self.config.entry.parameters, "required") if arguments.get(name) is None]
        if missing:
            return tool_error(f"{self.config.route.name} needs {', '.join(missing)}.")
        if not self._reachable():
            await wait_for_one(list(self._upstreams.values()))

        afresh = {key: value for key, value in params.items() if key not in ("requestState", "inputResponses")}
        with RoutedCall(self.config.route, arguments, self._reachable()) as call:
            answer: Json | MCPError = tool_error(call.refusal())
            may_go_on = True
            if params.get("requestState") is not None:
                answer = await self._follow_up(call, params, caller)
                may_go_on = self.config.route.retry  # its first round reached a server

            while may_go_on and (assignment := await call.anext_try()):
                answer = await self._try(call, assignment, afresh, caller)

        if isinstance(answer, MCPError):
            raise answer
        return answer

    def _reachable(self) -> dict[str, Translation]:
        return {member: fitting for member, fitting in self._fitting.items() if is_up(self._upstreams[member])}

    async def _follow_up(self, call: RoutedCall, params: Json, caller: Caller) -> Json | MCPError:
        """The answers go to the member that asked, which the state names."""
        member, own_state = _unwrapped(params["requestState"])
        assignment = call.assign(member)
        if not assignment:
            return tool_error("The provider that asked for this input cannot be reached now.")

        sent = {key: value for key, value in params.items() if key != "requestState"}
        if own_state is not None:
            sent["requestState"] = own_state
        return await self._try(call, assignment, sent, caller)

    async def _try(self, call: RoutedCall, assignment: Assignment, params: Json, caller: Caller) -> Json | MCPError:
        member = assignment.member
        sent = {**params, "name": self.config.members[member].tool, "arguments": assignment.arguments}
        try:
            result = await relay(self._upstreams[member], "tools/call", sent, caller, self.config.timeout)
        except NoAnswerError as error:
            call.record(error.outcome)
            return tool_error(str(error))
        except MCPError as error:
            call.record("input_required" if error.code == types.URL_ELICITATION_REQUIRED else "error")
            return error

        if needs_input(result):
            call.record("input_required")
            return result | {"requestState": _STATE_PREFIX + json.dumps([member, result.get("requestState")])}
        call.record("error" if result.get("isError") else "ok")
        return result


def tool_error(text: str) -> Json:
    """A failure that the model gets to read."""
    return {"content": [{"type": "text", "text": text}], "isError": True}


def _unwrapped(state: str) -> tuple[str, str | None]:
    try:
        match json.loads(state.removeprefix(_STATE_PREFIX)):
            case [str(member), str() | None as own_state]:
                return member, own_state
    except (ValueError, RecursionError):
        pass
    raise MCPError(types.INVALID_PARAMS, "This requestState did not come from the gateway")
