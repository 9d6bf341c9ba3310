"""The search tree, with ToolBench's node types and field names."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

from toolbench.core.types import Message

NodeType = Literal["Thought", "Action", "Action Input"]


@dataclass(eq=False)
class Node:
    node_type: NodeType = "Action Input"
    description: str = ""  # the thought, the function's name, or its raw arguments
    father: "Node | None" = field(default=None, repr=False)
    depth: int = 0  # in nodes, not in steps
    children: list["Node"] = field(default_factory=list)
    messages: tuple[Message, ...] = ()  # the conversation so far; set on roots and on the leaf of each step
    observation: str | None = None
    observation_code: int | None = None
    is_terminal: bool = False
    pruned: bool = False
    expand_num: int = 0

    def add(self, node_type: NodeType, description: str) -> "Node":
        self.children.append(Node(node_type, description, self, self.depth + 1))
        return self.children[-1]

    def path(self) -> list["Node"]:
        """From just below the root down to this node."""
        return [*self.father.path(), self] if self.father else []

    def walk(self) -> Iterator["Node"]:
        yield self
        for child in self.children:
            yield from child.walk()
