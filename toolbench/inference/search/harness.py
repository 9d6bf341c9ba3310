"""The step that every strategy takes. The budget and the first-call cutoff live here, out of a strategy's hands."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace

from toolbench.core.types import Call, Case, Message, Reply
from toolbench.inference.caller import Ask
from toolbench.inference.search.environment import FINISH, Environment, Observation, Status, finish
from toolbench.inference.search.tree import Node
from toolbench.models.call_text import thought
from toolbench.models.prompts import prompt

_NO_SUCH_FUNCTION = "invalid_hallucination_function_name"  # providers refuse a history with an illegal name


@dataclass(frozen=True)
class Limits:
    depth: int = 12  # nodes
    queries: int = 200
    observation: int = 1024  # characters
    first_call_only: bool = False


class _Over(Exception):
    """Ends the search from inside a step."""


class Search:
    def __init__(self, case: Case, ask: Ask, environment: Environment, limits: Limits) -> None:
        self.case, self.limits = case, limits
        self._ask, self._environment = ask, environment
        self.roots: list[Node] = []
        self.replies: list[Reply] = []
        self.cutoff: Node | None = None  # the first call, when the search stops there

    def run(self, strategy: Callable[["Search"], None]) -> None:
        with suppress(_Over):
            strategy(self)

    def new_root(self) -> Node:
        self.roots.append(Node(messages=self.case.messages))
        return self.roots[-1]

    def leaves(self, status: Status) -> list[Node]:
        return [node for root in self.roots for node in root.walk() if node.observation_code == status]

    def step(self, node: Node, hint: Message | None = None) -> Node:
        """Ask the model once, run its calls, and return the new leaf. `hint` is sent but not remembered."""
        if len(self.replies) >= self.limits.queries:
            raise _Over
        sent = (*node.messages, hint) if hint else node.messages
        reply = self._ask(replace(self.case, key=f"{self.case.key}/{len(self.replies)}", messages=sent))
        self.replies.append(reply)
        said = thought(reply)
        # An empty reply takes a node too, or a chain of them would never reach the depth limit.
        leaf = node.add("Thought", said) if said or not reply.calls else node
        if not reply.calls:
            spoken = [Message("assistant", said)] if said else []
            leaf.messages = (*node.messages, *spoken, Message("user", prompt("go_on")))
            leaf.pruned = self.limits.first_call_only
            return leaf
        if self.limits.first_call_only:
            name = reply.calls[0].name
            # Readers of answer files match names by substring, and would credit an invented one to a real tool.
            self.cutoff = leaf.add("Action", name if name in self.case.offered else "")
            raise _Over

        calls, results = [], []
        for number, call in enumerate(reply.calls):
            leaf = self._act(leaf, call)
            name = call.name if call.name in self.case.offered else _NO_SUCH_FUNCTION
            calls.append(replace(call, name=name, id=call.id or f"c{len(self.replies):04}{number:04}"))
            results.append(Message("tool", leaf.observation or "", answers=calls[-1]))
            if leaf.is_terminal or leaf.pruned:
                break
        leaf.messages = (*node.messages, Message("assistant", said, tuple(calls), raw=reply.raw), *results)
        return leaf

    def diversity_hint(self, node: Node) -> Message | None:
        """A note of what was already tried from `node`, if anything was."""
        firsts = (next((n for n in child.walk() if n.node_type == "Action Input"), None) for child in node.children)
        tries = [f"- {n.father.description}({n.description}) gave {n.observation}" for n in firsts if n and n.father]
        return Message("user", prompt("try_another", tries="\n".join(tries))) if tries else None

    def _act(self, parent: Node, call: Call) -> Node:
        tool = self.case.offered.get(call.name)
        if tool is None:
            seen = Observation(Status.NO_SUCH_FUNCTION, error=f"There is no function called {call.name}.")
        else:
            seen = finish(call) if tool is FINISH else self._environment(tool, call)
        leaf = parent.add("Action", call.name).add("Action Input", call.raw_arguments)
        leaf.observation, leaf.observation_code = seen.text(self.limits.observation), int(seen.status)
        leaf.is_terminal, leaf.pruned = seen.status == Status.ANSWER, seen.status == Status.GIVE_UP
        return leaf
