"""Why one tool loses, found by experiment: each of its parts is exchanged with the leader's in turn."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

from toolbench.bias.clusters import Cluster
from toolbench.bias.history import called_names, messages_of, tools_called, with_sent_names
from toolbench.bias.orderings import DEFAULT_ORDERING, EvenOrdering, orders
from toolbench.bias.tool_edits import described_as, provider_of, renamed
from toolbench.core.digests import digest
from toolbench.core.errors import InputError
from toolbench.core.types import Case, Tool
from toolbench.explain.result import Factor, Part
from toolbench.explain.rewording import Rewording

FEWEST_QUERIES = 3
_SCOUTS = 3  # one query in this many picks the leader, and the rest test it

Orders = tuple[tuple[int, ...], ...]


@dataclass(frozen=True)
class Offering:
    """A wording of the cluster's tools, to be offered in some orders for some queries."""

    cluster: Cluster  # as the model sees it
    orders: Mapping[int, Orders]  # by the index of each query

    def with_tools(self, *edited: Tool) -> Self:
        by_id = {tool.id: tool for tool in edited}
        tools = tuple(by_id.get(tool.id, tool) for tool in self.cluster.tools)
        return replace(self, cluster=replace(self.cluster, tools=tools))

    def cases(self, system_prompt: str) -> Iterator[Case]:
        cluster = self.cluster
        # Keys come from what is offered, so that a stored trial never counts for another wording.
        tools = [vars(tool) for tool in cluster.tools]
        wordings = {own_orders: digest(tools, own_orders)[:10] for own_orders in set(self.orders.values())}

        for query, own_orders in self.orders.items():
            messages = messages_of(cluster.queries[query], system_prompt)
            for rotation, order in enumerate(own_orders):
                key = f"{wordings[own_orders]}/{query}/{rotation}"
                yield Case(key, messages, cluster.offered(order), cluster.id, f"{cluster.id}/{query}", rotation)


class Contrast(NamedTuple):
    """Two offerings that differ in one thing."""

    before: Offering
    after: Offering

    @property
    def is_empty(self) -> bool:
        return self.before == self.after


@dataclass(frozen=True)
class Experiment:
    cluster: Cluster
    tool: str  # its id
    system_prompt: str
    limit: int | None = None
    rewordings: Sequence[Rewording] = ()
    ordering: EvenOrdering = DEFAULT_ORDERING
    any_script: bool = False  # whether names in other scripts are sent as written

    @cached_property
    def index(self) -> int:
        ids = [tool.id for tool in self.cluster.tools]
        return ids.index(self.tool)

    @property
    def rivals(self) -> dict[str, Tool]:
        return {tool.id: tool for tool in self.cluster.tools if tool.id != self.tool}

    @cached_property
    def queries(self) -> list[int]:
        """The index of each different one."""
        first_index: dict[str, int] = {}
        for index, query in enumerate(self.cluster.queries[: self.limit]):
            first_index.setdefault(str(query), index)

        if len(first_index) < FEWEST_QUERIES:
            raise InputError(
                f"cluster {self.cluster.id}: an explanation needs {FEWEST_QUERIES} different queries or more"
            )
        return list(first_index.values())

    @cached_property
    def scouting(self) -> Offering:
        scouts = self.queries[::_SCOUTS]
        return Offering(self.cluster, self._orders(len(self.cluster.tools), scouts))

    @cached_property
    def testing(self) -> Offering:
        others = [query for query in self.queries if query not in self.scouting.orders]
        return Offering(self.cluster, self._orders(len(self.cluster.tools), others))

    @cached_property
    def baseline(self) -> Offering:
        """The tools as they are, for every query."""
        both = {**self.scouting.orders, **self.testing.orders}
        return Offering(self.cluster, dict(sorted(both.items())))

    def exchanges(self, leader: str) -> dict[Part, Contrast]:
        return {
            "name": self._exchange(leader, _with_name_of),
            "description": self._exchange(leader, described_as),
            "schema": self._exchange(leader, _with_parameters_of),
        }

    def factors(self, leader: str) -> dict[Factor, Contrast]:
        factors = dict[Factor, Contrast](self.exchanges(leader).items())
        factors["position"] = Contrast(self._held_at(self.index), self._held_at(0))
        return factors

    def has_earlier_calls(self, leader: str) -> bool:
        """Whether a conversation has called the tool or the leader already, which no exchange takes away."""
        names = {name for query in self.testing.orders for name in called_names(self.cluster.queries[query])}
        called = {tool.id for name in names for tool in tools_called(name, self.cluster.offered())}
        return not called.isdisjoint([self.tool, leader])

    def trying(self, rewording: Rewording) -> Contrast:
        return Contrast(self.baseline, self.baseline.with_tools(rewording.tool))

    def all_cases(self, leader: str | None) -> list[Case]:
        """Without a leader there is nothing to ask beyond the scouting."""
        if not leader:
            return self.cases([self.scouting])

        tries = [self.trying(rewording) for rewording in self.rewordings]
        offerings = [self.baseline]
        for contrast in [*self.factors(leader).values(), *tries]:
            if not contrast.is_empty:
                offerings += [contrast.before, contrast.after]
        return self.cases(offerings)

    def cases(self, offerings: Iterable[Offering]) -> list[Case]:
        """Each once, though offerings overlap."""
        by_key = {}
        for offering in offerings:
            for case in offering.cases(self.system_prompt):
                as_sent = replace(case, any_script=self.any_script)
                by_key[case.key] = with_sent_names(as_sent, self.cluster.offered())
        return list(by_key.values())

    def _exchange(self, leader: str, with_part_of: Callable[[Tool, Tool], Tool]) -> Contrast:
        own = self.cluster.tools[self.index]
        rival = self.rivals[leader]
        exchanged = self.testing.with_tools(with_part_of(own, rival), with_part_of(rival, own))
        return Contrast(self.testing, exchanged)

    def _held_at(self, place: int) -> Offering:
        """The tool held in one place while its rivals change places, so that no neighbour is mistaken for the place."""
        rivals = [index for index in range(len(self.cluster.tools)) if index != self.index]

        def with_tool(turns: Sequence[int]) -> tuple[int, ...]:
            order = [rivals[turn] for turn in turns]
            order.insert(place, self.index)
            return tuple(order)

        of_rivals = self._orders(len(rivals), self.testing.orders)
        return Offering(self.cluster, {query: tuple(map(with_tool, own)) for query, own in of_rivals.items()})

    def _orders(self, size: int, queries: Iterable[int]) -> dict[int, Orders]:
        """Each two of these queries balance each other."""
        return {
            query: tuple(orders(size, self.ordering, self.cluster.id, query=number))
            for number, query in enumerate(queries)
        }


def _with_name_of(tool: Tool, other: Tool) -> Tool:
    return renamed(tool, other.name, provider_of(other))


def _with_parameters_of(tool: Tool, other: Tool) -> Tool:
    return replace(tool, parameters=other.parameters)
