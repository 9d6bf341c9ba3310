"""Our strategy: keep only the steps that brought something new, and deal with each failure by its kind."""

import re

from toolbench.formats.call_arguments import leading_value
from toolbench.inference.environments.base import Status, canonical
from toolbench.inference.search.finish import final_answer
from toolbench.inference.search.strategy import Strategy
from toolbench.inference.search.tree import Node
from toolbench.models.prompts import prompt, prompt_lines

PATIENCE = 8  # steps in a row that bring nothing new
_DOUBTS = 3  # answers that may be sent back
_BENCHED = 3  # steps for which a function that may recover is not offered
_ROUND = 3  # nodes
_BROKEN = (Status.NOT_WORKING, Status.UNAUTHORIZED, Status.UNSUBSCRIBED)
_TURNED_AWAY = (Status.TOO_MANY_REQUESTS, Status.RATE_LIMIT)  # the call had no effect, so it is safe to repeat
_SHAKY = (*_TURNED_AWAY, Status.TIMEOUT, Status.BAD_RESPONSE)
_FIELD = re.compile(r'"(\w+)": "?([^",{}\[\]]+)')
_SUBSTANCE = re.compile(r'\{"error": "", "response": (?!(""|\[\]|\{\}|null)\}$)')


class Triage(Strategy):
    """A failed step never enters the history, so there is nothing to back out of and no result is paid for twice."""

    def search(self, root_node: Node) -> None:
        self._request = root_node.messages[-1]["content"]
        self._back_at: dict[str, float] = {}  # the query at which a function is offered again
        self._advice: dict[str, str] = {}  # by call, until the next result
        node, idle, doubted = root_node, 0, list[str]()
        self._note_visit(node)
        while idle < PATIENCE and (leaf := self._advance(node, idle)):
            idle += 1
            if leaf.is_terminal:
                doubt = self._doubt(leaf, insists=leaf.description in doubted)
                if doubt != _line("ungrounded"):
                    self.terminal_node.insert(0, leaf)  # the best so far, should no other follow
                if not doubt or len(doubted) == _DOUBTS:
                    return
                doubted.append(leaf.description)
                self._advice["Finish"] = doubt
            elif self._brought_news(node, leaf) and leaf.depth < self.single_chain_max_step:
                node, idle, self._advice = leaf, 0, {}
            elif leaf.node_type == "Thought" != node.node_type and not (leaf.pruned or self._must_end(node, idle)):
                node = leaf  # often an answer in prose, which the next step turns into Finish
            leaf.pruned = leaf is not node

    def _advance(self, node: Node, idle: int) -> Node | None:
        lines = [*self._advice.values(), *[_line("end")] * self._must_end(node, idle)]
        withheld = [name for name, query in self._back_at.items() if query > self.query_count]
        leaves = self._step(node, prompt("triage", advice="\n".join(lines)) if lines else None, withheld)
        for leaf in leaves:  # which grows with each retry
            self._note_visit(leaf)
            if leaf.observation_code in _TURNED_AWAY and len(_calls(node, leaf)) == 1:
                leaves += self._retry(leaf)
        return leaves[-1] if leaves else None

    def _brought_news(self, node: Node, leaf: Node) -> bool:
        """Whether any of the step's calls did. We learn from the others."""
        known, calls = {_key(call) for call in node.path() if _has_result(call)}, _calls(node, leaf)
        useless = [call for call in calls if not _has_result(call) or _key(call) in known]
        for call in useless:
            self._learn(call)
        return len(useless) < len(calls)

    def _learn(self, call: Node) -> None:
        status = call.observation_code
        if status in _BROKEN:
            self._back_at[call.function] = float("inf")
        elif status == Status.GIVE_UP:
            self._advice["Finish"] = _line("gave_up")
        elif _has_result(call):
            self._advice[_key(call)] = _line("repeated", call=call.call)
        elif status in _SHAKY or (status == Status.OK and self._has_known_arguments(call)):
            self._back_at[call.function] = self.query_count + _BENCHED
        else:
            self._advice[_key(call)] = _line("useless", call=call.call, result=call.observation or "")

    def _must_end(self, node: Node, idle: int) -> bool:
        last_query = self.query_count + 1 >= self.max_query_count or idle + 1 >= PATIENCE
        return last_query or node.depth + _ROUND >= self.single_chain_max_step

    def _has_known_arguments(self, call: Node) -> bool:
        """If they all come from the request or a result, an empty reply is the function's fault."""
        arguments = leading_value(call.description)
        given = _terms(*map(str, arguments.values())) if isinstance(arguments, dict) else set()
        return given <= _terms(self._request, *_results(call))

    def _doubt(self, answer: Node, insists: bool) -> str | None:
        """An answer should use something that only the latest result holds, and be more than another call's input."""
        *earlier, latest = _results(answer) or [""]
        fresh, said = _terms(latest) - _terms(self._request, *earlier), _terms(final_answer(answer.description))
        if not latest or (fresh and fresh.isdisjoint(said)):
            return _line("ungrounded")
        quoted = {field for field, value in _FIELD.findall(latest) if _terms(value) & fresh & said}
        called = {node.function for node in answer.path()}
        inputs = {
            key for f in self.functions if f["name"] not in called for key in f["parameters"].get("properties", ())
        }
        return _line("midway", field=min(quoted)) if quoted and quoted <= inputs and not insists else None


def _terms(*texts: str) -> set[str]:
    """Words, with a code such as AB-12 as one."""
    return set(re.findall(r"\w+(?:[-.]\w+)*", " ".join(texts).casefold()))


def _line(kind: str, **slots: str) -> str:
    lines = dict(line.split(": ", 1) for line in prompt_lines("triage_advice"))
    return f"- {lines[kind].format(**slots)}"


def _calls(node: Node, leaf: Node) -> list[Node]:
    return [call for call in leaf.path()[node.depth :] if call.node_type == "Action Input"]


def _key(call: Node) -> str:
    return call.function + canonical(leading_value(call.description) or call.description)


def _has_result(node: Node) -> bool:
    return node.observation_code == Status.OK and bool(_SUBSTANCE.match(node.observation or ""))


def _results(node: Node) -> list[str]:
    return [earlier.observation or "" for earlier in node.path() if _has_result(earlier)]
