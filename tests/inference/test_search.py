"""The tree and strategies, driven by a scripted model."""

import json

import pytest
from toolbench.inference.search.environment import FINISH, Status, offline
from toolbench.inference.search.strategies import parse_method

from tests.helpers import shared
from toolbench.core.errors import InputError
from toolbench.core.types import Case, Message, Reply, Tool
from toolbench.inference.answer_file import answer_json
from toolbench.inference.search.harness import Limits, Search
from toolbench.models.arguments import make_call

CASE = Case("1", (Message("system", "Rules."), Message("user", "Tide?")), (Tool("t", "tide"), FINISH))
WORK = make_call("tide", {"port": "Brest"})
ANSWER = make_call("Finish", {"return_type": "give_answer", "final_answer": "Noon."})
GIVE_UP = make_call("Finish", {"return_type": "give_up_and_restart"})
DFSDT = "DFS_woFilter_w2"


def solve(method, script, **limits):
    search = Search(CASE, script, offline({"t": "x" * 2000}), Limits(**limits))
    search.run(parse_method(method))
    return search


def ends(call=None, in_round=0, text="Thinking."):
    return lambda case: Reply(text, (call if 1 + sum(m.role == "tool" for m in case.messages) == in_round else WORK,))


@pytest.mark.parametrize(
    ("script", "chain", "tree", "give_ups"),
    [
        (ends(ANSWER, 1), 1, 1, 0),
        (ends(ANSWER, 3), 3, 3, 0),
        (ends(GIVE_UP, 1), 1, 1, 1),
        (ends(GIVE_UP, 2), 2, 4, 2),
        (ends(GIVE_UP, 3), 3, 10, 4),
        (ends(), 4, 30, 0),
        (ends(text=""), 6, 126, 0),
    ],
)
def test_query_counts_match_toolbenchs(script, chain, tree, give_ups):
    search = solve(DFSDT, script)
    assert (len(solve("CoT@1", script).replies), len(search.replies)) == (chain, tree)
    assert len(search.leaves(Status.GIVE_UP)) == give_ups


def test_a_chain_tries_again_until_it_answers():
    calls = iter([GIVE_UP, WORK, ANSWER])
    answer = answer_json(solve("CoT@5", lambda _: Reply("", (next(calls),))), parse_method("CoT@5"))
    assert [attempt["win"] for attempt in answer["trys"]] == [False, True]
    assert json.loads(answer["answer_generation"]["final_answer"])["final_answer"] == "Noon."


def test_the_budget_is_never_passed_and_its_last_reply_is_kept():
    assert len(solve(DFSDT, ends(), queries=7).replies) == 7
    assert solve(DFSDT, ends(ANSWER, 3), queries=3).leaves(Status.ANSWER)


@pytest.mark.parametrize("method", ["CoT@3", DFSDT])
def test_the_cutoff_stops_any_strategy_at_the_first_call_and_runs_no_tool(method):
    search = Search(CASE, ends(), lambda *_: pytest.fail("a tool ran"), Limits(first_call_only=True))
    search.run(parse_method(method))
    assert [(node.node_type, node.description) for node in search.cutoff.path()] == [
        ("Thought", "Thinking."),
        ("Action", "tide"),
    ]
    assert len(search.replies) == 1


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
    with pytest.raises(InputError, match="--method"):
        parse_method(method)


@pytest.mark.parametrize(("folder", "method"), [("cot", "CoT@1"), ("dfs", DFSDT)])
def test_answers_have_the_fields_of_toolbenchs_recorded_ones(folder, method):
    path = shared(f"stabletoolbench/data_example/answer/virtual_chatgpt_{folder}/G1_instruction/1073_{method}.json")

    def fields(answer):
        parts = [answer, answer["forward_args"], answer["answer_generation"], answer.get("tree", {})]
        return [set(part) for part in [*parts, answer["compare_candidates"][0][-1]]]

    assert fields(answer_json(solve(method, ends(ANSWER, 2)), parse_method(method))) == fields(
        json.loads(path.read_text())
    )
