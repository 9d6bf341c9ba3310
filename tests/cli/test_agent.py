"""toolbias agent, against a scripted server and on StableToolBench's recordings."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from benchmarks.fallible_agent import Temper
from benchmarks.strategies import compare
from tests.helpers import assert_fits, shared, write
from tests.server import PROVIDER_OF, Say, call, error
from toolbench.agents.answers import load_answer
from toolbench.agents.judging import verdict_scores
from toolbench.agents.result import AgentResult
from toolbench.agents.tasks import read_task_set
from toolbench.agents.worlds import bundled_files, is_solved
from toolbench.inference.search.methods import DEFAULT_METHODS, EXAMPLE

RECORDED = "stabletoolbench/data_example"
WORLD = {
    "format": 1,
    "id": "coast",
    "tables": {"ports": [{"port": "Brest", "tide": "T-1"}, {"port": "Cork", "tide": "T-22"}]},
    "jobs": [
        {"id": "j", "table": "ports", "takes": {"port": "A port."}, "gives": ["tide"], "tools": [{"name": "tide"}]}
    ],
    "tasks": [
        {"id": port, "query": f"<b>{port}", "given": {"port": port}, "path": ["j"], "asks": "tide", "answer": tide}
        for port, tide in (("Brest", "T-1"), ("Cork", "T-22"))
    ],
}


def answer(text):
    return call("Finish", json.dumps({"return_type": "give_answer", "final_answer": text}))


def always_brest(request):
    """It passes both tasks and solves one."""
    if not request.tools:
        return Say("A")
    return answer("T-1") if "T-1" in json.dumps(request.turns) else call("tide", '{"port": "brest"}')


@pytest.fixture
def agent(server, toolbias):
    def run(*flags, file=WORLD, model="compat:m", figures=False):
        path = write("world.json", file) if isinstance(file, dict) else file
        return toolbias("agent", path, "--model", model, "--base-url", server.url, *flags, *["--no-figures"][figures:])

    server.behave = always_brest
    return run


def values(report, key):
    return {name: method[key]["value"] for name, method in report["methods"].items()}


def test_strategies_are_compared_on_checked_answers_and_cost(agent, server, toolbias, wire, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "k")
    monkeypatch.setenv("ANTHROPIC_API_KEY", "k")
    result = agent("--price", "2,0", model=f"{PROVIDER_OF[wire]}:m")
    report = result.report
    assert (result.code, values(report, "avg_queries")) == (0, dict(zip(DEFAULT_METHODS, [2, 8, 2, 2], strict=True)))
    assert [set(values(report, key).values()) for key in ("pass_rate", "solve_rate", "give_up_rate")] == [
        {1},
        {0.5},
        {0},
    ]
    assert_fits(AgentResult, report)
    paid = sum(request.size // 4 for request in server.requests) * 2 / 1e6
    assert sum(method["cost_usd"] for method in report["methods"].values()) == pytest.approx(paid)
    assert result.json("tooleval/Triage.json")["Cork"]["answer"]["total_steps"] == 4
    assert toolbias("report", result.folder, "--no-figures", out="again").report == report


def test_a_failed_task_stays_in_the_denominator_until_it_is_resumed(agent, server):
    server.behave = lambda request: error(400) if "Cork" in request.query else always_brest(request)
    result = agent("--method", "dfsdt")
    assert (result.code, values(result.report, "pass_rate")) == (3, {"dfsdt": 0.5})
    assert "1 task without an answer file" in result.warnings
    server.behave, before = always_brest, len(server.requests)
    assert (values(agent("--method", "dfsdt").report, "pass_rate"), len(server.requests) - before) == ({"dfsdt": 1}, 2)
    assert "limits.queries was 60, now 5" in agent("--max-query-count", 5).err


def test_an_edited_strategy_is_run_again_and_the_others_are_not(agent, server):
    mine = Path(shutil.copy(EXAMPLE, "mine.py"))
    assert values(agent("--method", mine, "CoT@1").report, "pass_rate") == {"mine.py": 1, "CoT@1": 1}
    mine.write_text(mine.read_text().replace("< self.single_chain_max_step", "< 2"))
    before = len(server.requests)
    assert values(agent("--method", mine, "CoT@1").report, "pass_rate") == {"mine.py": 0, "CoT@1": 1}
    assert len(server.requests) - before == 2


def test_the_judge_sees_the_results_and_only_real_answers(agent, server):
    def behave(request):
        if request.body["model"] == "m":
            giving_up = call("Finish", '{"return_type": "give_up_and_restart"}')
            return giving_up if "Cork" in request.query else always_brest(request)
        assert 'gave {"error": "", "response": {"tide": "T-1"}}' in request.query
        return Say(next(verdicts))

    server.behave, verdicts = behave, iter(["Hm.", '{"answer_status": "Unsure"}', '{"answer_status": "solved"}'])
    flags = ["--method", "CoT@1", "--judge", "compat:j", "--judge-url", server.url, "--judge-repeats", 2]
    for _ in range(2):  # the second time, nothing is asked
        scores = agent(*flags).report["methods"]["CoT@1"]
        assert (scores["sopr"]["value"], scores["give_up_rate"]["value"], scores["sopr_sd"]) == (0.375, 0.5, 0.125)


def test_the_page_plots_solves_and_opens_a_tree_as_text(agent, page):
    result = agent(figures=True)
    page.goto((result.folder / "report.html").as_uri())
    line = page.locator("details details .branch").first
    assert (page.locator("img.plot").count(), line.is_visible(), page.locator("main b").count()) == (2, False, 0)
    page.get_by_text("Brest (4 of 4): <b>Brest").click()
    page.get_by_text("CoT@1: answered, 2 queries").first.click()
    assert line.inner_text() == 'tide({"port": "brest"}) → {"error": "", "response": {"tide": "T-1"}}'


@pytest.mark.parametrize(
    ("flags", "file", "said"),
    [
        ("--cache .", WORLD, "--cache is for ToolBench queries"),
        ("--split design", WORLD, "--split is for the bundled"),
        ("--judge-repeats 2", WORLD, "needs --judge"),
        ("--method BFS", WORLD, "--method BFS: should be CoT@n"),
        ("--method nothing.py", WORLD, "nothing.py: No such file"),
        ("", {**WORLD, "tasks": [{**WORLD["tasks"][0], "answer": "T-22"}]}, "task Brest does not lead to its answer"),
        ("", {**WORLD, "tasks": WORLD["tasks"][:1] * 2}, "task id Brest is used twice"),
    ],
)
def test_bad_input_is_one_line_and_nothing_is_sent(agent, server, flags, file, said):
    result = agent(*flags.split(), file=file)
    assert (result.code, result.err.count("\n"), said in result.err, server.requests) == (2, 1, True, [])


def test_the_bundled_tasks_need_every_call_and_naming_all_candidates_fails():
    tasks = read_task_set(bundled_files(None))
    assert (len(tasks.tasks), len(read_task_set(bundled_files("held_out")).tasks)) == (72, 36)
    for world in tasks.worlds:
        assert any(tool.fault for job in world.jobs for tool in job.tools)
        for problem in world.tasks:
            key, (_, *later) = world.key(problem), world.steps(problem)
            assert 1 <= len(later) <= 3
            assert all(any(value not in problem.query for value in given.values()) for _, given, _ in later)
            tries = (f"It is {problem.answer.lower()}.", problem.query, " or ".join([problem.answer, *key["rivals"]]))
            assert [is_solved(text, key) for text in tries] == [True, False, False]


def test_a_flawless_simulated_agent_solves_every_task_under_triage():
    found = compare("design", Temper(0, 0, 0, 0, 0, 0, heeds=1), seeds=1, methods=["Triage"])
    assert np.mean(found["Triage"]["solve_rate"]) == 1


def test_every_call_on_g1_reaches_its_own_api_under_every_strategy(agent, server):
    """Each API gets a template that names it. The model calls them all in one reply, then answers."""
    entries = json.loads(shared("stabletoolbench/solvable_queries/test_instruction/G1_instruction.json").read_text())
    for entry in entries:
        for place, api in enumerate(entry["api_list"]):
            api["template_response"] = {f"place_{place}": "int"}

    def behave(request):
        called = any(turn["role"] == "tool" for turn in request.turns)
        everything = Say(calls=[(name, "{}") for name in request.tools[:-1]])
        return answer(request.turns[-1]["content"]) if called else everything if request.tools else Say("A")

    server.behave = behave
    result = agent("--single-chain-max-step", 50, file=write("g1.json", entries))
    assert (result.report["tasks"], values(result.report, "pass_rate")) == (163, dict.fromkeys(DEFAULT_METHODS, 1))
    for path in (result.folder / "answers").glob("*.json"):
        found = load_answer(path)
        names = [function["name"] for function in found.functions]
        calls = [node for node in found.root.walk() if node.source]
        assert {node.function for node in calls} == set(names[:-1])
        assert all(f'"place_{names.index(node.function)}"' in node.observation for node in calls)


@pytest.mark.parametrize(
    ("name", "method", "passed", "queries", "sopr"),
    [("cot", "CoT@1", 2 / 3, 14 / 3, 66.7), ("dfs", "DFS_woFilter_w2", 1, 38 / 3, 100)],
)
def test_recorded_answers_convert_and_score_as_recorded(toolbias, name, method, passed, queries, sopr):
    model = f"virtual_chatgpt_{name}"
    result = toolbias("agent", "--answers", shared(f"{RECORDED}/answer/{model}/G1_instruction"), "--no-figures")
    assert [values(result.report, key)[method] for key in ("pass_rate", "avg_queries")] == pytest.approx(
        [passed, queries]
    )
    converted = shared(f"{RECORDED}/model_predictions_converted/{model}/G1_instruction.json")
    assert result.json(f"tooleval/{method}.json") == json.loads(converted.read_text())
    verdicts = json.loads(shared(f"{RECORDED}/pass_rate_results/{model}/G1_instruction_{model}.json").read_text())
    repeats = verdict_scores(verdicts, ["588", "608", "1073"]).mean(axis=0)
    assert (round(100 * repeats.mean(), 1), repeats.std()) == (sopr, pytest.approx(0))


def test_answers_from_another_folder_score_and_convert_as_in_their_own_run(agent, toolbias):
    own = agent("--method", "CoT@1", "dfsdt")
    gathered = toolbias("agent", "--answers", own.folder / "answers", "--no-figures", out="gathered")

    assert_fits(AgentResult, gathered.report)
    assert (gathered.code, gathered.report["measure"]) == (0, "pass_rate")
    assert values(gathered.report, "avg_queries") == {"CoT@1": 2, "DFS_woFilter_w2": 2}
    assert gathered.json("tooleval/CoT@1.json") == own.json("tooleval/CoT@1.json")


def test_answers_that_stop_at_the_first_call_are_refused_by_their_flag(agent, toolbias):
    path = agent("--method", "CoT@1").folder / "answers" / "Cork_CoT@1.json"
    content = json.loads(path.read_text())
    content["toolbias"]["environment"] = None
    write(path, content)

    result = toolbias("agent", "--answers", path.parent, out="gathered")
    assert (result.code, "was made with --test_bias, so" in result.err) == (2, True)


def test_runs_are_compared_on_the_tasks_that_they_share(agent, toolbias):
    shutil.move(agent("--methods", "CoT@1").folder, "both")
    one = agent("--method", "CoT@1", "--limit", 1, model="compat:other")
    assert one.report["methods"]["CoT@1"]["avg_tokens"]["high"] is None
    result = toolbias("report", "both", one.folder, "--no-figures", out="compared")
    assert (result.code, result.report["tasks"], result.report["model"]) == (0, 1, None)
    [pair] = result.report["pairs"]
    assert (pair["before"], pair["after"], pair["solve_rate"]["value"]) == ("both: CoT@1", "run: CoT@1", 0)
    assert "differ in their model" in result.warnings
    assert "Left out: 1 task " in result.warnings
