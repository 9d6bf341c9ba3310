"""Our strategy: keep only the steps that brought something new, and deal with each failure by its kind."""

import math
import re

from toolbench.formats.call_arguments import leading_value
from toolbench.inference.environments.base import Status, canonical
from toolbench.inference.search.finish import final_answer
from toolbench.inference.search.strategy import Strategy
from toolbench.inference.search.tree import Node
from toolbench.models.prompts import prompt, prompt_lines

PATIENCE = 8  # steps in a row that bring nothing new
_MOST_DOUBTS = 3  # answers that may be sent back
_BENCHED_STEPS = 3  # for which a function that may recover is not offered
_NODES_A_STEP = 3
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
        self._doubted: list[str] = []  # the answers that were sent back

        node = root_node
        idle = 0
        self._note_visit(node)
        while idle < PATIENCE:
            leaf = self._advance(node, idle)
            if not leaf:
                return

            idle += 1
            if leaf.is_terminal:
                if self._accepts(leaf):
                    return
            elif self._brought_news(node, leaf) and leaf.depth < self.single_chain_max_step:
                node = leaf
                idle = 0
                self._advice = {}
            elif _is_new_thought(node, leaf) and not self._must_end(node, idle):
                node = leaf  # often an answer in prose, which the next step turns into Finish
            leaf.pruned = leaf is not node

    def _advance(self, node: Node, idle: int) -> Node | None:
        advice = list(self._advice.values())
        if self._must_end(node, idle):
            advice.append(_advice_line("end"))
        note = prompt("triage", advice="\n".join(advice)) if advice else None
        withheld = [name for name, query in self._back_at.items() if query > self.query_count]

        leaves = self._step(node, note, withheld)
        for leaf in leaves:  # which grows with each retry
            self._note_visit(leaf)
            if leaf.observation_code in _TURNED_AWAY and len(_calls_between(node, leaf)) == 1:
                leaves += self._retry(leaf)
        return leaves[-1] if leaves else None

    def _accepts(self, answer: Node) -> bool:
        """If not, the next step is told why."""
        doubt = self._doubt(answer)
        if doubt != _advice_line("ungrounded"):
            self.terminal_node.insert(0, answer)  # the best so far, should no other follow
        if not doubt or len(self._doubted) == _MOST_DOUBTS:
            return True

        self._doubted.append(answer.description)
        self._advice["Finish"] = doubt
        return False

    def _doubt(self, answer: Node) -> str | None:
        """An answer should use something that only the latest result holds, and be more than another call's input."""
        *earlier, latest = _results_up_to(answer) or [""]
        fresh = _terms(latest) - _terms(self._request, *earlier)
        used = fresh & _terms(final_answer(answer.description))
        if not latest or (fresh and not used):
            return _advice_line("ungrounded")

        quoted_fields = {field for field, value in _FIELD.findall(latest) if _terms(value) & used}
        is_midway = quoted_fields and quoted_fields <= self._inputs_of_uncalled(answer)
        insists = answer.description in self._doubted
        if is_midway and not insists:
            return _advice_line("midway", field=min(quoted_fields))
        return None

    def _inputs_of_uncalled(self, answer: Node) -> set[str]:
        called = {node.function for node in answer.path()}
        uncalled = [function for function in self.functions if function["name"] not in called]
        return {name for function in uncalled for name in function["parameters"].get("properties", ())}

    def _brought_news(self, node: Node, leaf: Node) -> bool:
        """Whether any of the step's calls did. We learn from the others."""
        known = {_call_key(call) for call in node.path() if _has_result(call)}
        calls = _calls_between(node, leaf)
        useless = [call for call in calls if not _has_result(call) or _call_key(call) in known]
        for call in useless:
            self._learn(call)
        return len(useless) < len(calls)

    def _learn(self, call: Node) -> None:
        status = call.observation_code
        if status in _BROKEN:
            self._back_at[call.function] = math.inf
        elif status == Status.GIVE_UP:
            self._advice["Finish"] = _advice_line("gave_up")
        elif _has_result(call):
            self._advice[_call_key(call)] = _advice_line("repeated", call=call.call)
        elif status in _SHAKY or (status == Status.OK and self._has_known_arguments(call)):
            self._back_at[call.function] = self.query_count + _BENCHED_STEPS
        else:
            self._advice[_call_key(call)] = _advice_line("useless", call=call.call, result=call.observation or "")

    def _has_known_arguments(self, call: Node) -> bool:
        """If they all come from the request or a result, an empty reply is the function's fault."""
        arguments = leading_value(call.description)
        if not isinstance(arguments, dict):
            return True
        given = _terms(*map(str, arguments.values()))
        return given <= _terms(self._request, *_results_up_to(call))

    def _must_end(self, node: Node, idle: int) -> bool:
        is_last_query = self.query_count + 1 >= self.max_query_count or idle + 1 >= PATIENCE
        is_last_level = node.depth + _NODES_A_STEP >= self.single_chain_max_step
        return is_last_query or is_last_level


def _is_new_thought(node: Node, leaf: Node) -> bool:
    """A reply with no call, which does not follow another."""
    return leaf.node_type == "Thought" and node.node_type != "Thought" and not leaf.pruned


def _terms(*texts: str) -> set[str]:
    """Words, with a code such as AB-12 as one."""
    text = " ".join(texts).casefold()
    return set(re.findall(r"\w+(?:[-.]\w+)*", text))


def _advice_line(kind: str, **slots: str) -> str:
    templates = dict(line.split(": ", 1) for line in prompt_lines("triage_advice"))
    return "- " + templates[kind].format(**slots)


def _calls_between(node: Node, leaf: Node) -> list[Node]:
    below = leaf.path()[node.depth :]
    return [call for call in below if call.node_type == "Action Input"]


def _call_key(call: Node) -> str:
    arguments = leading_value(call.description) or call.description
    return call.function + canonical(arguments)


def _has_result(node: Node) -> bool:
    return node.observation_code == Status.OK and bool(_SUBSTANCE.match(node.observation or ""))


def _results_up_to(node: Node) -> list[str]:
    return [earlier.observation or "" for earlier in node.path() if _has_result(earlier)]
