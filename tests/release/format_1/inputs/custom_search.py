"""A search strategy to copy and edit. Run it with: toolbias agent --method custom_search.py DFS_woFilter_w2

This one follows a single path. When a call fails, it asks for an alternative, and lets the model pick the better.
docs/agents.md lists the members that a strategy can use.
"""

from toolbench.inference.search import Node, Strategy


class CustomSearch(Strategy):
    def search(self, root_node: Node) -> None:
        node = root_node
        while node.get_depth() < self.single_chain_max_step:
            leaves = self._step(node)
            if not leaves:  # the budget is spent
                return
            if leaves[-1].observation_code not in (None, 0, 3):
                self._add_diversity_prompt(node)
                leaves += self._step(node)

            scores = self._rank_nodes(leaves)
            node = leaves[scores.index(max(scores))]
            if node.is_terminal:
                self.terminal_node.append(node)
                self.status = 1
                return
            if node.pruned:
                self.give_up_node.append(node)
                return
