"""What a strategy can use. The names are those of MLS-Bench's custom search."""

from collections.abc import Collection, Sequence
from copy import deepcopy

from toolbench.inference.search.harness import Search
from toolbench.inference.search.ranking import rank
from toolbench.inference.search.tree import Node
from toolbench.models.prompts import prompt
from toolbench.models.text_protocol import functions


class Strategy:
    """The counters and limits are copies: changing them changes no budget, and `status` no result."""

    def attach(self, search: Search, width: int) -> None:
        self.__search = search
        self.functions = deepcopy(functions(search.case))

        self.max_query_count = search.limits.queries
        self.single_chain_max_step = search.limits.depth
        self.tree_beam_size: int = getattr(self, "tree_beam_size", width)  # a class may set its own
        self.answer_count = 1

        self.query_count = 0
        self.now_expand_num = 0
        self.status = 0
        self.terminal_node: list[Node] = []
        self.give_up_node: list[Node] = []

    def search(self, root_node: Node) -> None:
        raise NotImplementedError

    def _step(self, node: Node, note: str | None = None, without: Collection[str] = ()) -> list[Node]:
        """One query and its calls. Gives the new leaf, or nothing once the budget is spent.

        `note` is a message for this query alone, and `without` names functions that it does not offer.
        """
        leaf = self.__search.step(node, note, without)
        self.query_count = self.__search.queries
        for turn in node.messages:
            if turn.get("temporary"):
                turn["valid"] = False
        return [leaf] if leaf else []

    def _retry(self, leaf: Node) -> list[Node]:
        """Run a step's calls again, at no query. Gives the new leaf, or nothing after two retries."""
        again = self.__search.retry(leaf)
        return [again] if again else []

    def _add_diversity_prompt(self, node: Node) -> bool:
        """For the next step only, tell the model what was tried from `node`. Says whether anything was."""
        first_calls = [_first_call(child) for child in node.children]
        tries = [f"- {call.call} gave {call.observation}" for call in first_calls if call]
        if tries:
            note = prompt("try_another", tries="\n".join(tries))
            node.messages.append({"role": "user", "content": note, "temporary": True})
        return bool(tries)

    def _rank_nodes(self, candidates: Sequence[Node]) -> list[float]:
        """Scores in the order given; higher is better. n candidates cost n(n − 1) queries."""
        scores = rank(self.__search, candidates)
        self.query_count = self.__search.queries
        return scores

    def _note_visit(self, node: Node) -> None:
        node.expand_num = self.now_expand_num
        self.now_expand_num += 1


def _first_call(branch: Node) -> Node | None:
    calls = (node for node in branch.walk() if node.node_type == "Action Input")
    return next(calls, None)
