"""ToolBench's three strategies."""

import math
from collections.abc import Iterator

from toolbench.inference.environments.base import Status
from toolbench.inference.search.strategy import Strategy
from toolbench.inference.search.tree import Node


class Chain(Strategy):
    """CoT@n: up to n independent attempts that never turn back. The width is n."""

    def search(self, root_node: Node) -> None:
        for _ in range(self.tree_beam_size):
            end = self._attempt(root_node)
            if end is None or end.is_terminal:
                return

    def _attempt(self, leaf: Node) -> Node | None:
        """Where it ends, or None if the budget is spent first."""
        while not (leaf.is_terminal or leaf.pruned):
            leaves = self._step(leaf)
            if not leaves:
                return None
            [leaf] = leaves
            if leaf.depth >= self.single_chain_max_step and not leaf.is_terminal:
                leaf.pruned = True
        return leaf


class DepthFirst(Strategy):
    """DFSDT: follow one path, and on a dead end go back and ask for something different."""

    back_from_depth_limit = 1

    def search(self, root_node: Node) -> None:
        self._visit(root_node)

    def _visit(self, node: Node) -> float:
        """How many steps to go back."""
        self._note_visit(node)
        if node.is_terminal:
            self.terminal_node.append(node)
            node.make_finish(2)
            return math.inf
        if node.observation_code == Status.GIVE_UP:
            self.give_up_node.append(node)
            return 2
        if node.pruned or node.depth >= self.single_chain_max_step:
            node.pruned = True
            return self.back_from_depth_limit

        for leaf in self._expand(node):
            back = self._visit(leaf)
            if back > 1:
                return back - 1
        return 1

    def _expand(self, node: Node) -> Iterator[Node]:
        for _ in range(self.tree_beam_size):
            self._add_diversity_prompt(node)
            yield from self._step(node)


class Ranked(DepthFirst):
    """Take all of a state's steps first, and follow the one that the model rates best."""

    def _expand(self, node: Node) -> Iterator[Node]:
        leaves = list(super()._expand(node))
        scores = dict(zip(leaves, self._rank_nodes(leaves), strict=True))
        return iter(sorted(leaves, key=lambda leaf: -scores[leaf]))
