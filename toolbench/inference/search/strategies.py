"""ToolBench's search strategies, and the method names that select them."""

import re
from dataclasses import dataclass
from itertools import count

from toolbench.core.errors import InputError
from toolbench.inference.search.environment import Status
from toolbench.inference.search.harness import Search
from toolbench.inference.search.tree import Node


@dataclass(frozen=True)
class Chain:
    """CoT@n: up to n independent attempts that never turn back."""

    attempts: int

    def __call__(self, search: Search) -> None:
        for _ in range(self.attempts):
            leaf = search.new_root()
            while not (leaf.is_terminal or leaf.pruned):
                leaf = search.step(leaf)
                leaf.pruned |= not leaf.is_terminal and leaf.depth >= search.limits.depth
            if leaf.is_terminal:
                return


@dataclass(frozen=True)
class DepthFirst:
    """DFSDT: follow one path, and on a dead end go back and ask for something different."""

    width: int

    def __call__(self, search: Search) -> None:
        visits = count()

        def visit(node: Node) -> int | None:
            """How many steps to go back, or None when the task is answered."""
            node.expand_num = next(visits)
            if node.is_terminal:
                return None
            if node.pruned or node.depth >= search.limits.depth:
                node.pruned = True
                return 2 if node.observation_code == Status.GIVE_UP else 1
            for _ in range(self.width):
                back = visit(search.step(node, search.diversity_hint(node)))
                if back != 1:
                    return back and back - 1
            return 1

        visit(search.new_root())


Strategy = Chain | DepthFirst


def parse_method(method: str) -> Strategy:
    if match := re.fullmatch(r"CoT[\w.@-]*?@([1-9]\d{0,3})", method):
        return Chain(int(match[1]))
    if "woFilter" in method and (match := re.fullmatch(r"DFS\w*?_w([1-9]\d{0,3})(_\w+)?", method)):
        return DepthFirst(int(match[1]))
    raise InputError(f"--method {method}: should be CoT@n or DFS_woFilter_w<width>, such as CoT@1 or DFS_woFilter_w2")
