"""The search tree, with ToolBench's node types and field names."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

from toolbench.core.types import Json

NodeType = Literal["Thought", "Action", "Action Input"]


@dataclass(eq=False)
class Node:
    node_type: NodeType = "Action Input"
    description: str = ""  # the thought, the function's name, or its raw arguments
    father: "Node | None" = field(default=None, repr=False)
    depth: int = 0  # in nodes, not in steps
    children: list["Node"] = field(default_factory=list, repr=False)
    messages: list[Json] = field(default_factory=list, repr=False)  # on the root and on the leaf of each step
    observation: str | None = None
    observation_code: int | None = None
    source: str = ""  # of the observation
    is_terminal: bool = False
    pruned: bool = False
    finished: bool = False
    expand_num: int = 0

    def add(self, node_type: NodeType, description: str) -> "Node":
        child = Node(node_type, description, father=self, depth=self.depth + 1)
        self.children.append(child)
        return child

    def get_depth(self) -> int:
        return self.depth

    def make_finish(self, k: int = 1) -> None:
        """Set `finished` from here upwards, until k + 1 calls have it."""
        for node in reversed(self.path()):
            node.finished = True
            if node.node_type == "Action Input":
                k -= 1
            if k < 0:
                return

    @property
    def function(self) -> str:
        """For an Action Input: the name that was called."""
        return self.father.description if self.father else ""

    @property
    def call(self) -> str:
        return f"{self.function}({self.description})"

    def path(self) -> list["Node"]:
        """From just below the root down to this node."""
        return [*self.father.path(), self] if self.father else []

    def walk(self) -> Iterator["Node"]:
        yield self
        for child in self.children:
            yield from child.walk()
