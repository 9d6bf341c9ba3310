"""A search's tree, kept twice: once for the strategy to change as it likes, and once as the record."""

from collections.abc import Sequence

from toolbench.core.types import Message
from toolbench.inference.environments.base import Status
from toolbench.inference.search.tree import Node, NodeType
from toolbench.inference.search.turns import to_turns


class TwinTrees:
    """Its methods take the strategy's nodes."""

    def __init__(self, opening: Sequence[Message]) -> None:
        self.root = Node(messages=to_turns(opening))
        self.record = Node(messages=to_turns(opening))
        self._twins = {self.root: self.record}

    def __contains__(self, node: object) -> bool:
        return isinstance(node, Node) and node in self._twins

    def recorded(self, node: Node) -> Node:
        return self._twins[node]

    def both(self, node: Node) -> tuple[Node, Node]:
        return node, self._twins[node]

    def add(self, parent: Node, node_type: NodeType, description: str) -> Node:
        node = parent.add(node_type, description)
        self._twins[node] = self._twins[parent].add(node_type, description)
        return node

    def recorded_with(self, status: Status) -> list[Node]:
        """In the order in which they were made."""
        return [twin for twin in self._twins.values() if twin.observation_code == status]

    def copy_marks(self) -> None:
        """Record what the strategy pruned, finished and visited. None of it changes a result."""
        for node, twin in self._twins.items():
            twin.pruned = twin.pruned or bool(node.pruned)
            twin.finished = bool(node.finished)
            twin.expand_num = node.expand_num if isinstance(node.expand_num, int) else 0
