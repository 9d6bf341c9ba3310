"""The tree and strategies, driven by a scripted model."""

import json

import pytest

from tests.helpers import shared, write
from toolbench.agents.answers import load_answer
from toolbench.core.errors import InputError, RequestError
from toolbench.core.types import Case, Message, Reply, Tool
from toolbench.formats.call_arguments import make_call
from toolbench.inference.answer_file import answer_json
from toolbench.inference.environments.base import Observation, Status, failure
from toolbench.inference.search.baselines import DepthFirst
from toolbench.inference.search.finish import FINISH, final_answer
from toolbench.inference.search.harness import DEEPEST, Limits, Search
from toolbench.inference.search.methods import EXAMPLE, Method, parse_method
from toolbench.inference.search.ranking import read_vote

CASE = Case("1", (Message("system", "Rules."), Message("user", "Tide?")), (Tool("t", "tide"), FINISH))
WORK = make_call("tide", {"port": "Brest"})
ANSWER = make_call("Finish", {"return_type": "give_answer", "final_answer": "Noon."})
GIVE_UP = make_call("Finish", {"return_type": "give_up_and_restart"})
DFSDT = "DFS_woFilter_w2"


def solve(method, script, respond=lambda *_: Observation(Status.OK, "x" * 2000), case=CASE, **limits):
    search, method = Search(case, script, respond, Limits(**limits)), parse_method(str(method))
    search.file = answer_json(search, method, method.run(search))
    return search


def ends(call=None, in_round=0, text="Thinking.", vote="A"):
    def script(case):
        if not case.tools:
            return Reply(vote)
        return Reply(text, (call if 1 + sum(m.role == "tool" for m in case.messages) == in_round else WORK,))

    return script


def in_turn(*calls, asked=None):
    left = iter(calls)
    return lambda case: (asked is not None and asked.append(case)) or Reply("", (next(left),))


def strategy(body):
    return write("mine.py", "def search(self, root_node):\n" + "".join(f"    {line}\n" for line in body))


@pytest.mark.parametrize(
    ("script", "queries", "give_ups"),
    [
        (ends(ANSWER, 1), [1, 1, 4], 0),
        (ends(ANSWER, 3), [3, 3, 12], 0),
        (ends(GIVE_UP, 1), [1, 1, 4], 1),
        (ends(GIVE_UP, 2), [2, 4, 12], 2),
        (ends(GIVE_UP, 3), [3, 10, 28], 4),
        (ends(), [4, 30, 60], 0),
        (ends(text=""), [6, 126, 200], 0),  # ToolBench passes its budget here, with 201
    ],
)
def test_query_counts_match_toolbenchs(script, queries, give_ups):
    searches = [solve(method, script) for method in ("CoT@1", DFSDT, "DFS_w2")]
    assert [len(search.replies) for search in searches] == queries
    for search in searches[1:]:
        assert sum(leaf.expand_num > 0 for leaf in search.leaves(Status.GIVE_UP)) == give_ups


def test_a_chain_tries_again_until_it_answers():
    answer = solve("CoT@5", in_turn(GIVE_UP, WORK, ANSWER)).file
    assert [attempt["win"] for attempt in answer["trys"]] == [False, True]
    assert final_answer(answer["answer_generation"]["final_answer"]) == "Noon."


@pytest.mark.parametrize("method", ["CoT@9", DFSDT, "DFS_w3", "Triage", EXAMPLE])
def test_the_budget_is_never_passed_and_its_last_reply_is_kept(method):
    assert len(solve(method, ends(), queries=3).replies) == 3
    assert solve(method, ends(ANSWER, 1), queries=1).file["win"]


@pytest.mark.parametrize("method", ["CoT@3", DFSDT, "DFS_w2", "Triage", EXAMPLE])
def test_the_cutoff_stops_any_strategy_at_the_first_call_and_runs_no_tool(method):
    search = solve(method, ends(), lambda *_: pytest.fail("a tool ran"), first_call_only=True)
    assert [(node.node_type, node.description) for node in search.cutoff.path()] == [
        ("Thought", "Thinking."),
        ("Action", "tide"),
    ]
    assert len(search.replies) == 1


def test_the_ranker_sees_the_request_and_both_orders_and_its_choice_is_followed():
    answers = [make_call("Finish", {"return_type": "give_answer", "final_answer": word}) for word in ("Dusk", "Dawn")]
    steps, asked = in_turn(*answers), []

    def script(case):
        if case.tools:
            return steps(case)
        asked.append(text := case.messages[0].content)
        return Reply("A" if text.index("Dawn") < text.index("Dusk") else "**B**.")

    assert final_answer(solve("DFS_w2", script).file["answer_generation"]["final_answer"]) == "Dawn"
    assert [("Tide?" in text, text.index("Dawn") < text.index("Dusk")) for text in asked] == [
        (True, False),
        (True, True),
    ]
    assert solve("DFS_w2", ends(ANSWER, 1, vote="Good idea")).votes == {"cast": 2, "unreadable": 2}


@pytest.mark.parametrize(
    ("text", "vote"),
    [("a", "A"), ("Attempt B", "B"), ("A is better.", "A"), ("A has more data than B.\nAnswer: A", "A"),
     ("A closer one is B.", "B"), ("A and B are alike", None), ("I need more data", None), ("", None)],
)  # fmt: skip
def test_a_vote_is_a_letter_and_anything_else_is_none(text, vote):
    assert read_vote(text) == vote


@pytest.mark.parametrize(
    "body",
    [
        ["self.status = 1", "self.terminal_node.append(root_node)", "root_node.is_terminal = True"],
        ["[leaf] = self._step(root_node)", "leaf.is_terminal, leaf.observation_code = True, 3",
         "self.terminal_node = [leaf]"],
        ["leaf = root_node.add('Action', 'Finish').add('Action Input', '{}')", "leaf.is_terminal = True"],
        ["self.max_query_count = 10**9", "while True:", "    self.query_count = 0", "    self._step(root_node)"],
        ["[leaf] = self._step(root_node)", "while True:", "    leaf = (self._retry(leaf) or [leaf])[0]"],
    ],
)  # fmt: skip
def test_no_strategy_can_award_itself_a_pass_or_a_budget(body):
    search = solve(strategy(body), ends(), queries=5)
    assert (search.file["win"], search.file["answer_generation"]["finish_type"]) == (False, "none")
    assert len(search.replies) <= 5
    assert search.file["tree"]["size"] <= 1 + 3 * 5


def test_an_answer_counts_although_the_strategy_forgets_it():
    assert solve(strategy(["self._step(root_node)"]), ends(ANSWER, 1)).file["win"]


def test_a_strategy_in_the_references_manner_matches_ranked_dfs():
    source = """
class Mine:
    def __init__(self):
        self.stop = 10_000

    def search(self, root_node):
        self.visit(root_node)

    def visit(self, node):
        if node.pruned or node.get_depth() >= self.single_chain_max_step:
            return 2 if node.observation_code == 4 else 1
        leaves = []
        for _ in range(self.tree_beam_size):
            noted = self._add_diversity_prompt(node)
            leaves += self._step(node)[-1:]
            if noted:
                node.messages[-1]["valid"] = False
        for _, leaf in sorted(zip(self._rank_nodes(leaves), leaves), key=lambda pair: -pair[0]):
            leaf.prior_score = self.stop
            if (back := self.visit(leaf)) > 1:
                return back - 1
        node.make_finish(2)
        return 1
"""
    mine, ours = ([], [])
    for method, asked in ((write("mine.py", source), mine), ("DFS_w2", ours)):
        solve(method, lambda case, asked=asked: asked.append(case.messages) or ends(GIVE_UP, 3)(case))
    assert (len(mine), mine) == (28, ours)


def test_a_strategys_own_messages_are_sent_and_kept():
    body = ["root_node.messages.append({'role': 'user', 'content': 'Hurry.'})", "self._step(self._step(root_node)[0])"]
    solve(strategy(body), in_turn(WORK, ANSWER, asked=(asked := [])))
    assert [message.role for message in asked[1].messages] == ["system", "user", "user", "assistant", "tool"]


@pytest.mark.parametrize("method", [DFSDT, "DFS_w2", "Triage"])
def test_a_rejected_request_is_a_dead_end_and_the_search_goes_on(method):
    def script(case):
        if case.key in ("1/1", "1/2"):
            raise RequestError("too long", "skip")
        return ends(ANSWER, 2)(case)

    search = solve(method, script, lambda *_: Observation(Status.OK, "Noon"))
    assert (search.rejections, search.queries) == (["too long"] * 2, len(search.replies) + 2)
    assert (search.file["win"], search.leaves(Status.REJECTED)[0].pruned) == (True, True)


def test_the_path_that_is_judged_is_that_of_the_answer_that_was_kept():
    search = solve("Triage", in_turn(ANSWER, WORK, ANSWER), lambda *_: Observation(Status.OK, "Noon"))
    assert [node.function for node in load_answer(write("a.json", search.file)).kept_path()[1::2]] == ["tide", "Finish"]


def test_a_strategy_cannot_swallow_a_failed_request():
    def refuses(_):
        raise RequestError("down", "skip")

    with pytest.raises(RequestError):
        solve(strategy(["try:", "    self._step(root_node)", "except BaseException:", "    pass"]), refuses)


@pytest.mark.parametrize(
    ("body", "said"),
    [(["1 / 0"], "mine.py, line 2: ZeroDivisionError"), (["if"], "mine.py: SyntaxError"),
     (["self._step(self._step(root_node)[0].father)"], "line 2: ValueError: a step starts")],
)  # fmt: skip
def test_a_mistake_in_a_strategy_is_one_line_that_names_its_place(body, said):
    with pytest.raises(InputError, match=said):
        solve(strategy(body), ends())


def test_the_deepest_tree_can_be_written_and_read():
    body = ["node = [root_node]", "while node:", "    node = self._step(node[0])"]
    search = solve(strategy(body), ends(), lambda *_: Observation(Status.OK))
    assert max(node.depth for node in load_answer(write("a.json", search.file)).root.walk()) == DEEPEST


def test_triage_drops_a_broken_function_retries_a_busy_one_for_free_and_doubts_an_invented_answer():
    case = Case("1", CASE.messages, (Tool("a", "dead"), Tool("t", "tide"), FINISH))
    invented = make_call("Finish", {"return_type": "give_answer", "final_answer": "Dusk."})

    def respond(tool, _, repeat):
        if tool.id == "a" or not repeat:
            return failure(Status.NOT_WORKING if tool.id == "a" else Status.TOO_MANY_REQUESTS)
        return Observation(Status.OK, {"high": "Noon"})

    script = in_turn(make_call("dead", {}), GIVE_UP, WORK, WORK, invented, ANSWER, asked=(asked := []))
    search = solve("Triage", script, respond, case)
    assert final_answer(search.file["answer_generation"]["final_answer"]) == "Noon."
    assert ["dead" in step.offered for step in asked] == [True] + [False] * 5
    assert [sum(m.role == "tool" for m in step.messages) for step in asked] == [0, 0, 0, 1, 1, 1]
    assert "has been called" in asked[4].messages[-1].content


def test_triage_asks_for_the_answer_at_the_end_of_the_budget_and_stops_when_nothing_is_new():
    asked = []
    solve("Triage", in_turn(WORK, WORK, asked=asked), queries=2)
    assert ["last step" in step.messages[-1].content for step in asked] == [False, True]
    assert len(solve("Triage", ends()).replies) == 9


class Earlier(DepthFirst):
    """What made some of ToolBench's recordings: a depth cut-off goes back as far as a give-up."""

    back_from_depth_limit = 2


def replay(path, strategy):
    """The recorded steps of each state are given back in turn. Gives the visits, the count and the result."""
    recorded = load_answer(path)
    ends_step = [node for node in recorded.root.walk() if node.expand_num]
    untaken = {str(node.expand_num): iter(node.children) for node in [recorded.root, *ends_step]}

    def script(case):
        """Each reply carries its step's number, by which the next request shows the state that it comes from."""
        last = [m.calls[0].id if m.calls else m.content for m in case.messages if m.role == "assistant"]
        nodes = [next(untaken[last[-1] if last else "0"])]
        while not nodes[-1].expand_num:
            nodes.append(nodes[-1].children[0])
        number = str(nodes[-1].expand_num)
        calls = [make_call(n.function, n.description, number) for n in nodes if n.node_type == "Action Input"]
        return Reply(number * (nodes[0].node_type == "Thought"), tuple(calls))

    tools = (*(Tool(entry["name"], entry["name"]) for entry in recorded.functions[:-1]), FINISH)
    search = Search(Case("1", CASE.messages, tools), script, lambda *_: Observation(Status.OK), Limits())
    try:
        passed = bool(Method("replay", "replay", strategy).run(search))
    except StopIteration:  # it asked for a step that was never taken
        return False
    visits = [(node.depth, node.expand_num) for node in search.record.walk() if node.expand_num]
    expected = [(node.depth, node.expand_num) for node in ends_step]
    return (visits, len(search.replies), passed) == (expected, recorded.queries, recorded.passed)


@pytest.mark.parametrize("query", [588, 608, 1073])
def test_stabletoolbenchs_recorded_trees_replay(query):
    folder = shared("stabletoolbench/data_example/answer/virtual_chatgpt_dfs/G1_instruction")
    assert replay(folder / f"{query}_{DFSDT}.json", DepthFirst)


@pytest.mark.parametrize("query", [10, 11, 57, 59, 69])
def test_toolbenchs_recorded_trees_replay_and_two_need_the_earlier_rule(query):
    path, is_earlier = (
        shared(f"toolbench/data_example/answer/G1_answer/{query}_ChatGPT_{DFSDT}.json"),
        query in (57, 69),
    )
    assert replay(path, DepthFirst) != is_earlier
    assert replay(path, Earlier) or not is_earlier


def test_a_tree_of_our_own_replays(tmp_path):
    path = tmp_path / "answer.json"
    path.write_text(json.dumps(solve(DFSDT, ends(GIVE_UP, 2)).file))
    assert replay(path, DepthFirst)


def test_the_diversity_hint_is_sent_once_and_not_remembered():
    asked = []
    solve(DFSDT, lambda case: asked.append(case.messages) or ends(GIVE_UP, 2)(case))
    hinted = [any("Brest" in m.content and m.role == "user" for m in messages) for messages in asked]
    assert hinted == [False, False, True, False]


def test_empty_replies_end():
    assert len(solve("CoT@1", lambda _: Reply()).replies) == 12


def test_calls_run_in_order_up_to_finish_and_get_their_status():
    cut_answer = make_call("Finish", '{"return_type": "give_answer", "final_answer": "No')
    calls = (make_call("ide", {}), WORK, make_call("Finish", {"return_type": "give_answer"}), cut_answer, GIVE_UP)
    [leaf] = solve("CoT@1", lambda _: Reply("", calls)).leaves(Status.ANSWER)
    seen = [node for node in leaf.path() if node.observation]
    assert [node.observation_code for node in seen] == [1, 0, 2, 3]
    assert len(seen[1].observation) == 1024 + 3


@pytest.mark.parametrize("method", ["CoT", "CoT@0", "DFS_woFilter", "BFS_w2", "CoT/../x@1"])
def test_an_unknown_method_is_refused(method):
    with pytest.raises(InputError, match=r"^method=.*should be CoT@n"):
        parse_method(method)


@pytest.mark.parametrize(("folder", "method"), [("cot", "CoT@1"), ("dfs", DFSDT)])
def test_answers_have_the_fields_of_toolbenchs_recorded_ones(folder, method):
    path = shared(f"stabletoolbench/data_example/answer/virtual_chatgpt_{folder}/G1_instruction/1073_{method}.json")

    def fields(answer):
        parts = [answer, answer["forward_args"], answer["answer_generation"], answer.get("tree", {})]
        return [set(part) for part in [*parts, answer["compare_candidates"][0][-1]]]

    assert fields(solve(method, ends(ANSWER, 2)).file) == fields(json.loads(path.read_text()))
