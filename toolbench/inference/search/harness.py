"""The step that every strategy takes. The budget, the cutoff and the record live here, out of a strategy's hands."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import NoReturn

from toolbench.core.errors import RequestError
from toolbench.core.types import Call, Case, Json, Message, Reply, Tool
from toolbench.formats.call_text import thought
from toolbench.inference.environments.base import Observation, Status, canonical, failure
from toolbench.inference.search.finish import FINISH, finish
from toolbench.inference.search.tree import Node
from toolbench.inference.search.turns import to_message, to_turns
from toolbench.inference.search.twins import TwinTrees
from toolbench.models.prompts import prompt
from toolbench.runner.sender import Ask

Respond = Callable[[Tool, Call, int], Observation]  # the number is how often the same call was made before

DEEPEST = 150  # nodes, whatever the strategy does: a tree must stay fit to write as JSON
RETRIES = 2  # of one step's calls
_REJECTED = Reply()
_MOST_REFUSALS = 10_000  # after so many, a strategy is taken to be looping
_NO_SUCH_FUNCTION = "invalid_hallucination_function_name"  # providers refuse a history with an illegal name


@dataclass(frozen=True)
class Limits:
    depth: int = 12  # nodes
    queries: int = 200
    observation: int = 1024  # characters
    first_call_only: bool = False


@dataclass(frozen=True)
class _SearchStep:
    start: Node
    history: list[Json]
    reply: Reply
    retries: int = 0


class SearchOver(BaseException):
    """Ends the search from inside a step, past a strategy's `except Exception`."""


class Search:
    """A strategy gets `root` and may change what it likes there. Results are read from `record`, a twin tree."""

    def __init__(self, case: Case, ask: Ask, respond: Respond, limits: Limits) -> None:
        self.case = case
        self.limits = limits
        self._ask = ask
        self._respond = respond

        self._trees = TwinTrees(case.messages)
        self._steps: dict[Node, _SearchStep] = {}  # by leaf
        self._calls_made = Counter[tuple[str, str]]()  # by tool and arguments
        self._refusals = 0

        self.root = self._trees.root
        self.record = self._trees.record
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
            raise SearchOver
        if self.queries >= self.limits.queries:
            self._refuse()
            return None

        case = replace(self.case, key=f"{self.case.key}/{self.queries}", messages=tuple(messages), tools=tools)
        with self._ending_on_failure():
            return self._request(case)

    def step(self, node: Node, note: str | None = None, without: Collection[str] = ()) -> Node | None:
        """Ask the model once, run its calls, and return the new leaf. `note` is sent but not remembered."""
        if node not in self._trees or not self._trees.recorded(node).messages:
            raise ValueError("a step starts from the root, or from a leaf that an earlier step returned")
        if self._is_deepest(node):
            self._refuse()
            return None

        tools = self._tools_without(without)
        history = [turn for turn in node.messages if turn.get("valid", True)]
        messages = [to_message(turn) for turn in history]
        if note:
            messages.append(Message("user", note))

        reply = self.ask(messages, tools)
        if not reply:
            return None
        lasting = [turn for turn in history if not turn.get("temporary")]
        return self._take(_SearchStep(node, lasting, reply))

    def retry(self, leaf: Node) -> Node | None:
        """Run the calls of the step that ended in `leaf` once more, as a sibling of it and with no query."""
        step = self._steps.pop(leaf, None)
        if step is None or step.retries == RETRIES:
            self._refuse()
            return None
        return self._take(replace(step, retries=step.retries + 1))

    def leaves(self, status: Status) -> list[Node]:
        """In the record, and in the order in which they were made."""
        return self._trees.recorded_with(status)

    def conclude(self, preferred: Sequence[Node]) -> Node | None:
        """The answer: the first of `preferred` that really is one, or else the first that the model gave."""
        self._trees.copy_marks()
        named = [self._trees.recorded(node) for node in preferred if node in self._trees]
        answers = [node for node in named if node.is_terminal] + self.leaves(Status.ANSWER)
        return answers[0] if answers else None

    def _tools_without(self, withheld: Collection[str]) -> tuple[Tool, ...]:
        if not withheld:
            return self.case.tools
        if unknown := set(withheld) - self.case.offered.keys():
            raise ValueError(f"there is no function called {min(unknown)} to withhold")
        # Under their names in the whole list, which could change if a namesake were gone.
        return tuple(replace(tool, name=name) for name, tool in self.case.offered.items() if name not in withheld)

    def _request(self, case: Case) -> Reply:
        """A history that the provider will never accept, such as one that is too long, is a dead end."""
        try:
            reply = self._ask(case)
        except RequestError as error:
            if error.remedy != "skip" or not self.replies:
                raise
            self.rejections.append(str(error))
            return _REJECTED
        self.replies.append(reply)
        return reply

    def _take(self, step: _SearchStep) -> Node:
        if step.reply.calls:
            leaf, added = self._add_calls(step.start, step.reply)
        else:
            leaf, added = self._add_thought(step.start, step.reply)

        recorded_history = self._trees.recorded(step.start).messages
        self._trees.recorded(leaf).messages = recorded_history + to_turns(added)
        leaf.messages = step.history + to_turns(added)
        self._steps[leaf] = step
        return leaf

    def _add_thought(self, parent: Node, reply: Reply) -> tuple[Node, list[Message]]:
        """An empty reply takes a node too, or a chain of them would never reach the depth limit."""
        said = thought(reply)
        leaf = self._trees.add(parent, "Thought", said)
        leaf.pruned = self.limits.first_call_only
        if reply is _REJECTED:
            for node in self._trees.both(leaf):
                node.pruned = True
                node.observation = self.rejections[-1]
                node.observation_code = Status.REJECTED.value

        messages = [Message("assistant", said)] if said else []
        messages.append(Message("user", prompt("go_on")))
        return leaf, messages

    def _add_calls(self, parent: Node, reply: Reply) -> tuple[Node, list[Message]]:
        said = thought(reply)
        leaf = self._trees.add(parent, "Thought", said) if said else parent
        if self.limits.first_call_only:
            self._cut_off(leaf, reply.calls[0])

        calls = []
        results = []
        for number, call in enumerate(reply.calls):
            leaf = self._add_call(leaf, call)
            name = call.name if call.name in self.case.offered else _NO_SUCH_FUNCTION
            remembered = replace(call, name=name, id=call.id or f"c{self.queries:04}{number:04}")
            calls.append(remembered)
            results.append(Message("tool", leaf.observation or "", answers=remembered))
            if leaf.is_terminal or leaf.pruned or self._is_deepest(leaf):
                break
        return leaf, [Message("assistant", said, tuple(calls), raw=reply.raw), *results]

    def _cut_off(self, parent: Node, call: Call) -> NoReturn:
        # Readers of answer files match names by substring, and would credit an invented one to a real tool.
        name = call.name if call.name in self.case.offered else ""
        action = self._trees.add(parent, "Action", name)
        self.cutoff = self._trees.recorded(action)
        raise SearchOver

    def _add_call(self, parent: Node, call: Call) -> Node:
        seen = self._observe(call)
        action = self._trees.add(parent, "Action", call.name)
        leaf = self._trees.add(action, "Action Input", call.raw_arguments)
        for node in self._trees.both(leaf):
            node.observation = seen.text(self.limits.observation)
            node.observation_code = int(seen.status)
            node.source = seen.source
            node.is_terminal = seen.status == Status.ANSWER
            node.pruned = seen.status == Status.GIVE_UP
        return leaf

    def _observe(self, call: Call) -> Observation:
        tool = self.case.offered.get(call.name)
        if tool is None:
            return Observation(Status.NO_SUCH_FUNCTION, error=f"There is no function called {call.name}.")
        if tool is FINISH:
            return finish(call)
        if call.arguments is None:
            return failure(Status.MESSAGE_ERROR, detail="The arguments are not a JSON object.")

        key = (tool.id, canonical(call.arguments))
        repeat = self._calls_made[key]
        self._calls_made[key] += 1
        with self._ending_on_failure():
            return self._respond(tool, call, repeat)

    def _is_deepest(self, node: Node) -> bool:
        return self._trees.recorded(node).depth >= DEEPEST

    @contextmanager
    def _ending_on_failure(self) -> Iterator[None]:
        """A failed request is not the strategy's to handle: the task has to be run again."""
        try:
            yield
        except Exception as error:
            self.failure = error
            raise SearchOver from error

    def _refuse(self) -> None:
        self._refusals += 1
        if self._refusals > _MOST_REFUSALS:
            raise SearchOver
