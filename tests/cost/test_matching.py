"""The matcher, the task files and cost per correct."""

import json
from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.helpers import shared, write
from toolbench.core.errors import InputError
from toolbench.core.types import Reply, Usage
from toolbench.cost.checks import doubts, solution
from toolbench.cost.expected import ExpectedCall
from toolbench.cost.matching import grade_reply
from toolbench.cost.per_correct import cost_per_correct, cost_ratio
from toolbench.cost.task_file import BUNDLED, load_tasks
from toolbench.formats.call_arguments import make_call
from toolbench.models.prices import Price, Pricing
from toolbench.report.plots import frontier

NDA = {"type": "nda"}
# The reference's own, of June 2026.
PRICES = {
    "gpt-4o-mini": (0.15, 0.6), "gpt-5.4-nano": (0.2, 1.25), "gpt-5.4-mini": (0.75, 4.5), "gpt-5.5": (5, 30),
    "claude-haiku-4-5": (1, 5), "claude-sonnet-4-6": (3, 15), "claude-opus-4-6": (5, 25), "claude-opus-4-8": (5, 25),
    "claude-fable-5": (10, 50), "gemma4:12b": (0, 0),
}  # fmt: skip


def spec(kind, value, tool="t"):
    return ExpectedCall(tool=tool, args={"a": {"type": kind, "value": value}})


def reply(*values, tool="t"):
    return Reply(calls=tuple(make_call(tool, {"a": value}) for value in values))


@pytest.mark.parametrize(
    ("kind", "expected", "actual", "matches"),
    [
        ("exact", 10, "10", True),
        ("exact", 10, 10.0, True),
        ("exact", 1, True, True),
        ("exact", "true", True, True),
        ("exact", "doc_08", "DOC_08", True),
        ("exact", NDA, {"TYPE": "NDA"}, True),
        ("exact", [1, 2], [2, 1], True),
        ("exact", None, "none", True),
        ("keywords", ["notice"], "unnoticed", True),
        ("exact", 10, "10.0", False),
        ("exact", "doc_08", "doc_08 ", False),
        ("exact", "lease", ["lease"], False),
        ("exact", NDA, {**NDA, "author": None}, False),
        ("exact", NDA, json.dumps(NDA), False),
        ("keywords", ["auto-renew"], "auto renewal", False),
        ("keywords", ["a", ["x", "B"]], "Ab", True),
        ("keywords", [], "", True),
        ("keywords", [[]], "a", False),
        ("exact", [1, 1], [1, 2], False),
        ("absent", None, {}, True),
        ("absent", None, NDA, False),
    ],
)
def test_the_matcher_vectors(kind, expected, actual, matches):
    verdict = grade_reply([[spec(kind, expected)]], reply(actual))
    assert (verdict.lenient, verdict.strict) == (matches, matches)
    assert matches or verdict.reasons[0].startswith("t: a was ")


def test_surplus_calls_fail_the_strict_score_alone_and_a_failure_names_the_nearest_call():
    needs = [[spec("exact", 1), spec("exact", 2)]]
    assert vars(grade_reply(needs, reply(3, 2))) == {"lenient": True, "surplus": 1, "reasons": ["1 surplus call: t"]}
    assert not grade_reply(needs, reply(3, 2)).strict
    assert grade_reply(needs, Reply(calls=(make_call("T", {"a": 1}), make_call("t", {})))).reasons == [
        "t: a is missing"
    ]
    assert grade_reply(needs, Reply(ending="length")).reasons == ["no call to t before the output limit"]


def test_only_a_whole_answer_passes_where_no_call_is_needed():
    replies = [Reply("Yes."), Reply(), Reply("Let me", ending="length"), Reply("Yes.", reply(1).calls)]
    assert [grade_reply([], each).lenient for each in replies] == [True, False, False, False]


@given(
    st.lists(st.sets(st.integers(0, 3), min_size=1), min_size=2, max_size=4), st.lists(st.integers(0, 3), max_size=5)
)
def test_parallel_calls_pass_just_when_some_assignment_fits(needs, calls):
    fitting = any(
        all(call in need for call, need in zip(chosen, needs, strict=True))
        for chosen in permutations(calls, len(needs))
    )
    assert grade_reply([[spec("exact", value) for value in need] for need in needs], reply(*calls)).lenient == fitting


def test_each_bundled_task_is_solvable_and_agrees_with_its_history_and_the_corpus():
    tasks, corpus = load_tasks(), json.loads((BUNDLED / "corpus.json").read_text())["documents"]
    assert (len(tasks.tasks) >= 120, len(tasks.distractors), list(doubts(tasks))) == (True, 5, [])
    documents = {document["doc_id"]: document for document in corpus}

    def matching(filters):
        plain = {key: value for key, value in (filters or {}).items() if not key.endswith("_date")}
        start, end = (filters or {}).get("start_date", ""), (filters or {}).get("end_date", "9")
        return {
            key for key, each in documents.items() if start <= each["date"] <= end and plain.items() <= each.items()
        }

    for task in tasks.tasks:
        for call in solution(task).calls:
            assert matching(call.arguments.get("filters"))
            assert call.name != "get_document" or call.arguments["doc_id"] in documents
            assert call.name in ("get_document", "list_documents") or call.arguments["query"]
        for message in (message for message in task.conversation() if message.answers):
            result, asked = json.loads(message.content), message.answers.arguments
            if message.answers.name == "get_document":
                assert result == documents[asked["doc_id"]]
            if "documents" in result:
                assert {each["doc_id"] for each in result["documents"]} == matching(asked.get("filters"))
            for hit in result.get("results", ()):
                assert hit["doc_id"] in matching(asked.get("filters"))
                assert hit["passage"] in documents[hit["doc_id"]]["content"]


def test_the_references_tasks_load_and_its_one_inconsistent_chain_is_found():
    tasks = load_tasks(shared("cpc/data/tasks/search_agent_v1.json"))
    assert [grade_reply(task.needs, solution(task)).strict for task in tasks.tasks] == [True] * 25
    assert [doubt.split()[1] for doubt in doubts(tasks) if "step before" in doubt] == ["easton_amendment_03b"]


USER = {"role": "user", "content": "Hi"}
CALL = {"tool": "search"}


def test_a_bare_list_of_tasks_loads_and_its_inconsistent_chain_is_found():
    first = {"task_id": "a", "scenario_id": "s", "step": 1, "messages": [USER], "expected": CALL}
    wrong_call = {"role": "assistant", "tool_calls": [{"name": "list_documents"}]}
    result = {"role": "tool", "content": "{}"}
    second = {**first, "task_id": "b", "step": 2, "messages": [USER, wrong_call, result]}

    tasks = load_tasks(write("tasks.json", [first, second]))

    assert list(doubts(tasks)) == [
        "Task b shows a reply that fails the step before (called list_documents, not search)."
    ]


def test_the_frontier_keeps_what_is_better_than_all_that_is_cheaper():
    points = {"dear": (9, 0.9), "dear and no better": (10, 0.9), "free": (0, 0.2), "free and worse": (0, 0.1)}
    assert frontier(points) == ["free", "dear"]


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"expected": None}, "should have one of"),
        ({"expected_parallel": [CALL, CALL]}, "should have one of"),
        ({"expected": None, "expected_parallel": [CALL]}, "at least 2"),
        ({"expected": None, "expected_parallel": [CALL, CALL], "expected_alternatives": [CALL]}, "with expected only"),
        ({"expected": {**CALL, "alternatives": []}}, "expected.alternatives"),
        ({"expected": {**CALL, "args": {"query": {"type": "regex", "value": "."}}}}, "args.query.type"),
        ({"expected": {"tool": "grep"}}, "expects grep, which is not among the tools"),
        ({"expected_alternative": [CALL]}, "expected_alternative is not a key"),
        ({"task_id": "a"}, "task id a is used twice"),
        ({"messages": [USER, {"role": "tool", "content": "{}"}]}, "needs its result"),
    ],
)
def test_a_faulty_task_is_refused(changes, said):
    task = {"task_id": "a", "scenario_id": "s", "step": 1, "messages": [USER], "expected": CALL}
    with pytest.raises(InputError, match=said):
        load_tasks(write("tasks.json", {"tasks": [task, {**task, "task_id": "b", **changes}]}))


def test_the_twelve_recorded_costs_per_correct_and_their_frontier():
    snapshot, points = json.loads(shared("cpc/viz/data/runs/2026-06-12-r2.json").read_text()), {}
    for config in snapshot["configs"]:
        usage, right = (
            Usage(config["input_tokens"], config["output_tokens"]),
            snapshot["per_config_task_scores"][config["label"]],
        )
        total = Pricing("compat:m", Price(*PRICES[config["model"]])).cost(usage)
        found = cost_per_correct([total / 25] * 25, list(right.values()), list(right))
        assert found.value == pytest.approx(config["cpc_usd"], abs=5.0001e-7)
        points[config["label"]] = (total, sum(right.values()))
    assert len(points) == 12
    assert frontier(points) == ["gemma4:12b", "gpt-4o-mini", "gpt-5.4-nano", "claude-haiku-4-5", "gpt-5.5"]


@pytest.mark.parametrize("accuracy", [0.3, 0.95])
def test_costs_per_correct_and_their_ratios_are_covered(accuracy):
    rng, scenarios, hits = np.random.default_rng(0), np.repeat(range(25), 3).tolist(), []
    for _ in range(60):
        ease, size = rng.beta(4 * accuracy, 4 - 4 * accuracy, 25)[scenarios], rng.gamma(4, 0.25, 25)[scenarios]
        one, other = (np.column_stack([price * size, rng.random(75) < ease]) for price in (1, 2))
        found, ratio = cost_per_correct(*one.T, scenarios), cost_ratio(one, other, scenarios)
        hits.append([found.low <= 1 / accuracy <= found.high, ratio.low <= 2 <= ratio.high])
    assert np.mean(hits, axis=0).min() >= 0.93
