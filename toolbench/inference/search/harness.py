"""The step that every strategy takes. The budget, the cutoff and the record live here, out of a strategy's hands."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from toolbench.core.errors import RequestError
from toolbench.core.types import Call, Case, Json, Message, Reply, Tool
from toolbench.formats.call_text import thought
from toolbench.inference.environments.base import Observation, Status, canonical, failure
from toolbench.inference.search.finish import FINISH, finish
from toolbench.inference.search.tree import Node, NodeType
from toolbench.inference.search.turns import to_message, to_turn
from toolbench.models.prompts import prompt
from toolbench.runner.sender import Ask

T = TypeVar("T")
Respond = Callable[[Tool, Call, int], Observation]  # the number is how often the same call was made before

DEEPEST = 150  # nodes, whatever the strategy does: a tree must stay fit to write as JSON
RETRIES = 2  # of one step's calls
_REJECTED = Reply()
_REFUSALS = 10_000  # after so many, a strategy is taken to be looping
_NO_SUCH_FUNCTION = "invalid_hallucination_function_name"  # providers refuse a history with an illegal name


@dataclass(frozen=True)
class Limits:
    depth: int = 12  # nodes
    queries: int = 200
    observation: int = 1024  # characters
    first_call_only: bool = False


@dataclass(frozen=True)
class _Step:
    start: Node
    history: list[Json]
    reply: Reply
    retries: int = 0


class Over(BaseException):
    """Ends the search from inside a step, past a strategy's `except Exception`."""


class Search:
    """A strategy gets `root` and may change what it likes there. Results are read from `record`, a twin tree."""

    def __init__(self, case: Case, ask: Ask, respond: Respond, limits: Limits) -> None:
        self.case, self.limits = case, limits
        self._ask, self._respond = ask, respond
        self.root, self.record = (Node(messages=list(map(to_turn, case.messages))) for _ in range(2))
        self._twins = {self.root: self.record}
        self._steps: dict[Node, _Step] = {}  # by leaf
        self._made, self._refused = Counter[tuple[str, str]](), 0
        self.replies: list[Reply] = []
        self.rejections: list[str] = []
        self.votes = Counter[str]()  # "cast" and "unreadable"
        self.cutoff: Node | None = None  # the first call, when the search stops there
        self.failure: Exception | None = None  # of the model or the environment

    @property
    def queries(self) -> int:
        return len(self.replies) + len(self.rejections)

    def ask(self, messages: Sequence[Message], tools: tuple[Tool, ...]) -> Reply | None:
        """One query, if the budget has one left."""
        if self.failure or self.cutoff:
            raise Over
        if self.queries >= self.limits.queries:
            self._refuse()
            return None
        case = replace(self.case, key=f"{self.case.key}/{self.queries}", messages=tuple(messages), tools=tools)
        return self._outside(lambda: self._request(case))

    def step(self, node: Node, note: str | None = None, without: Collection[str] = ()) -> Node | None:
        """Ask the model once, run its calls, and return the new leaf. `note` is sent but not remembered."""
        if node not in self._twins or not self._twins[node].messages:
            raise ValueError("a step starts from the root, or from a leaf that an earlier step returned")
        if self._twins[node].depth >= DEEPEST:
            self._refuse()
            return None
        if unknown := set(without) - self.case.offered.keys():
            raise ValueError(f"there is no function called {min(unknown)} to withhold")
        history = [turn for turn in node.messages if turn.get("valid", True)]
        sent = [*map(to_message, history), *([Message("user", note)] if note else [])]
        # Under their names in the whole list, which could change if a namesake were gone.
        kept = (replace(tool, name=name) for name, tool in self.case.offered.items() if name not in without)
        if not (reply := self.ask(sent, tuple(kept) if without else self.case.tools)):
            return None
        return self._take(_Step(node, [turn for turn in history if not turn.get("temporary")], reply))

    def retry(self, leaf: Node) -> Node | None:
        """Run the calls of the step that ended in `leaf` once more, as a sibling of it and with no query."""
        step = self._steps.pop(leaf, None)
        if step is None or step.retries == RETRIES:
            self._refuse()
            return None
        return self._take(replace(step, retries=step.retries + 1))

    def leaves(self, status: Status) -> list[Node]:
        """In the record, and in the order in which they were made."""
        return [node for node in self._twins.values() if node.observation_code == status]

    def conclude(self, preferred: Sequence[object]) -> Node | None:
        """The answer: the first of `preferred` that really is one, or else the first that the model gave."""
        for node, twin in self._twins.items():
            twin.pruned, twin.finished = twin.pruned or bool(node.pruned), bool(node.finished)
            twin.expand_num = node.expand_num if isinstance(node.expand_num, int) else 0
        named = [self._twins[node] for node in preferred if isinstance(node, Node) and node in self._twins]
        return next((node for node in [*named, *self._twins.values()] if node.is_terminal), None)

    def _request(self, case: Case) -> Reply:
        """A history that the provider will never accept, such as one that is too long, is a dead end."""
        try:
            self.replies.append(self._ask(case))
        except RequestError as error:
            if error.remedy != "skip" or not self.replies:
                raise
            self.rejections.append(str(error))
            return _REJECTED
        return self.replies[-1]

    def _take(self, step: _Step) -> Node:
        leaf, added = self._grow(step.start, step.reply)
        leaf.messages = [*step.history, *map(to_turn, added)]
        self._twins[leaf].messages = [*self._twins[step.start].messages, *map(to_turn, added)]
        self._steps[leaf] = step
        return leaf

    def _grow(self, node: Node, reply: Reply) -> tuple[Node, list[Message]]:
        said = thought(reply)
        # An empty reply takes a node too, or a chain of them would never reach the depth limit.
        leaf = self._add(node, "Thought", said) if said or not reply.calls else node
        if not reply.calls:
            leaf.pruned = self.limits.first_call_only
            for twin in (leaf, self._twins[leaf]) if reply is _REJECTED else ():
                twin.pruned, twin.observation_code = True, Status.REJECTED.value
                twin.observation = self.rejections[-1]
            return leaf, [*([Message("assistant", said)] if said else []), Message("user", prompt("go_on"))]
        if self.limits.first_call_only:
            name = reply.calls[0].name
            # Readers of answer files match names by substring, and would credit an invented one to a real tool.
            self.cutoff = self._twins[self._add(leaf, "Action", name if name in self.case.offered else "")]
            raise Over
        calls, results = [], []
        for number, call in enumerate(reply.calls):
            leaf = self._act(leaf, call)
            name = call.name if call.name in self.case.offered else _NO_SUCH_FUNCTION
            calls.append(replace(call, name=name, id=call.id or f"c{self.queries:04}{number:04}"))
            results.append(Message("tool", leaf.observation or "", answers=calls[-1]))
            if leaf.is_terminal or leaf.pruned or self._twins[leaf].depth >= DEEPEST:
                break
        return leaf, [Message("assistant", said, tuple(calls), raw=reply.raw), *results]

    def _act(self, parent: Node, call: Call) -> Node:
        seen = self._observe(call)
        leaf = self._add(self._add(parent, "Action", call.name), "Action Input", call.raw_arguments)
        for node in (leaf, self._twins[leaf]):
            node.observation, node.observation_code = seen.text(self.limits.observation), int(seen.status)
            node.is_terminal, node.pruned = seen.status == Status.ANSWER, seen.status == Status.GIVE_UP
            node.source = seen.source
        return leaf

    def _observe(self, call: Call) -> Observation:
        if (tool := self.case.offered.get(call.name)) is None:
            return Observation(Status.NO_SUCH_FUNCTION, error=f"There is no function called {call.name}.")
        if tool is FINISH:
            return finish(call)
        if call.arguments is None:
            return failure(Status.MESSAGE_ERROR, detail="The arguments are not a JSON object.")
        self._made[key := (tool.id, canonical(call.arguments))] += 1
        return self._outside(lambda: self._respond(tool, call, self._made[key] - 1))

    def _add(self, parent: Node, node_type: NodeType, description: str) -> Node:
        node = parent.add(node_type, description)
        self._twins[node] = self._twins[parent].add(node_type, description)
        return node

    def _outside(self, work: Callable[[], T]) -> T:
        """A failed request is not the strategy's to handle: the task has to be run again."""
        try:
            return work()
        except Exception as error:
            self.failure = error
            raise Over from error

    def _refuse(self) -> None:
        self._refused += 1
        if self._refused > _REFUSALS:
            raise Over
