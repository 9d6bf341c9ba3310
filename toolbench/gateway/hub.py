"""The servers, the groups over them, and where each of a client's requests goes."""

import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import anyio
import mcp_types as types
from mcp.server.subscriptions import InMemorySubscriptionBus
from mcp.shared.exceptions import MCPError

from toolbench.core.errors import InputError
from toolbench.core.types import Json
from toolbench.formats.tool_schema import map_at
from toolbench.gateway.caller import Caller
from toolbench.gateway.config import GatewayConfig
from toolbench.gateway.directory import Directory, Owned
from toolbench.gateway.group_tool import GroupTool, tool_error
from toolbench.gateway.lists import LIST_KINDS, PROMPTS, TOOLS, ListKind
from toolbench.gateway.relay import NoAnswerError, is_up, relay, wait_for_one
from toolbench.gateway.upstream import Upstream

_LOG = logging.getLogger("toolbench.gateway")


class Hub:
    def __init__(self, config: GatewayConfig) -> None:
        self.bus = InMemorySubscriptionBus()
        by_name = {name: Upstream(server, self._refresh, self.bus.publish) for name, server in config.servers.items()}
        self.upstreams = list(by_name.values())
        self.groups = {name: GroupTool(group, by_name) for name, group in config.groups.items()}

        self._path = config.path
        self._members = {
            (each.server, each.tool) for group in config.groups.values() for each in group.members.values()
        }
        self._directory = Directory(self.upstreams, self.groups, self._members)
        self._problems: list[str] = []
        self._is_serving = False

    @asynccontextmanager
    async def running(self, start_timeout: float) -> AsyncIterator[None]:
        """Starts the servers, and refuses a file that their schemas contradict. One that is slower joins later."""
        async with anyio.create_task_group() as tasks:
            for upstream in self.upstreams:
                tasks.start_soon(upstream.keep_connected)
            with anyio.move_on_after(start_timeout):
                for upstream in self.upstreams:
                    await upstream.was_tried.wait()

            refusal = next(iter(self._problems), None)
            if not refusal:
                self._is_serving = True
                for upstream in self.upstreams:
                    if not upstream.was_tried.is_set():
                        _LOG.warning("%s has not started yet. Its tools will be added when it has", upstream.name)
                yield
            tasks.cancel_scope.cancel()
        if refusal:
            raise InputError(refusal)

    @property
    def instructions(self) -> str | None:
        """Those of a member's server are left out: they speak of tools that the model does not see."""
        grouped = {server for server, _ in self._members}
        texts = [each.link.instructions for each in self.upstreams if each.link and each.name not in grouped]
        return "\n\n".join(filter(None, texts)) or None

    def listed(self, kind: ListKind) -> list[Json]:
        of_groups = [group.definition for group in self.groups.values()] if kind is TOOLS else []
        return of_groups + self._directory.listed[kind]

    def input_schema(self, name: str) -> Json | None:
        if name in self.groups:
            return self.groups[name].config.entry.parameters
        owned = self._directory.owners[TOOLS].get(name)
        return owned.item["inputSchema"] if owned else None

    def watch(self, uri: str) -> None:
        for upstream in self._directory.may_hold(uri):
            upstream.watch(uri)

    async def call_tool(self, params: Json, caller: Caller) -> Json:
        params.pop("task", None)  # the gateway does not declare tasks, so the call runs as a plain one
        if group := self.groups.get(params["name"]):
            return await group.call(params, caller)

        upstream, tool = self._owner(TOOLS, params["name"])
        try:
            return await _pass_on(upstream, "tools/call", params | {"name": tool["name"]}, caller)
        except NoAnswerError as error:
            return tool_error(str(error))

    async def get_prompt(self, params: Json, caller: Caller) -> Json:
        upstream, prompt = self._owner(PROMPTS, params["name"])
        return await _pass_on(upstream, "prompts/get", params | {"name": prompt["name"]}, caller)

    async def read_resource(self, params: Json, caller: Caller) -> Json:
        """An address that no list has, as from a tool's result, is asked of each server that may hold it."""
        failures: list[Exception] = []
        for upstream in self._directory.may_hold(params["uri"]):
            try:
                return await _pass_on(upstream, "resources/read", params, caller)
            except (MCPError, NoAnswerError) as error:
                failures.append(error)
        raise failures[0] if failures else MCPError(types.INVALID_PARAMS, "Unknown resource", {"uri": params["uri"]})

    async def complete(self, params: Json, caller: Caller) -> Json:
        reference = map_at(params, "ref")
        if reference["type"] == "ref/prompt":
            owner, prompt = self._owner(PROMPTS, reference["name"])
            params = params | {"ref": reference | {"name": prompt["name"]}}
            holders = [owner]
        else:
            holders = self._directory.may_hold(reference["uri"])

        for upstream in holders:
            if upstream.link and "completions" in upstream.link.capabilities:
                return await _pass_on(upstream, "completion/complete", params, caller)
        return {"completion": {"values": []}}

    def _owner(self, kind: ListKind, name: str) -> Owned:
        if name not in self._directory.owners[kind]:
            raise MCPError(types.INVALID_PARAMS, f"Unknown {kind.key.removesuffix('s')}: {name}")
        return self._directory.owners[kind][name]

    async def _refresh(self) -> None:
        problems = []
        for name, group in self.groups.items():
            problems += [f"{self._path}: groups.{name}: {problem}" for problem in group.check()]
        for problem in problems:
            if self._is_serving and problem not in self._problems:
                _LOG.warning("%s. It gets no calls while that is so", problem)
        self._problems = problems

        before = self._directory
        self._directory = Directory(self.upstreams, self.groups, self._members)
        changed = [kind for kind in LIST_KINDS if before.listed[kind] != self._directory.listed[kind]]
        for event in dict.fromkeys(kind.change for kind in changed):
            await self.bus.publish(event)


async def _pass_on(upstream: Upstream, method: str, params: Json, caller: Caller) -> Json:
    if not is_up(upstream):
        await wait_for_one([upstream])
    return await relay(upstream, method, params, caller)
