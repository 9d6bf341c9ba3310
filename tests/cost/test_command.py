"""toolbias cost against a scripted server, and its dashboard in a browser."""

import json
import re
from itertools import chain

import pytest

from tests.helpers import assert_fits, shared, write
from tests.server import PROVIDER_OF, Raw, Say, always_first, error
from toolbench.cost.checks import example_call, solution
from toolbench.cost.result import CostResult, SingleCostResult
from toolbench.cost.task_file import load_tasks
from toolbench.models import ModelOptions, load_model
from toolbench.runner.throttle import SharedClock

BUNDLED = load_tasks()


def conversation(body):
    return json.dumps(body.get("messages") or body["input"])


def oracle(tasks, wire="chat", spoil=lambda task, calls, request: calls):
    """Knows each task by its conversation."""
    model = load_model(f"{PROVIDER_OF[wire]}:m", ModelOptions(base_url="http://127.0.0.1:1/v1"))
    known = {conversation(model.request(tasks.case(task, 0, 0))): task for task in tasks.tasks}

    def behave(request):
        task = known[conversation(request.body)]
        calls = spoil(task, solution(task).calls, request)
        return Say("Done.", [(each.name, each.raw_arguments) for each in calls], prompt_tokens=1000)

    return behave


@pytest.fixture
def cost(server, toolbias, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "k")
    monkeypatch.setenv("ANTHROPIC_API_KEY", "k")
    server.behave = oracle(BUNDLED)

    def run(*flags, model="compat:m", out="run", figures=False):
        named = ["--model", model] if model else []
        drawn = "--figures" if figures else "--no-figures"
        return toolbias("cost", *flags, *named, "--base-url", server.url, drawn, out=out)

    return run


def test_the_whole_set_goes_through_each_wire_format_with_one_schema_and_whole_histories(cost, server, wire):
    server.behave = oracle(BUNDLED, wire)
    result = cost("--price", "2,100", model=f"{PROVIDER_OF[wire]}:m")
    report = result.report
    assert_fits(SingleCostResult, report)
    assert (result.code, report["tasks"], report["correct"], report["strict"]["correct"]) == (0, 124, 124, 124)
    assert (report["cost_usd"], report["cpc_usd"]["value"]) == pytest.approx((124 * 0.003, 0.003))
    assert (report["cpc_usd"]["high"] > 0.0031, report["chain_pass_rate"]["value"]) == (True, 1)
    assert {request.tools[0] for request in server.requests} == {tool.name for tool in BUNDLED.tools}
    sent = [tool.get("function", tool) for tool in server.requests[0].body["tools"]]
    assert {t["name"]: t.get("parameters", t.get("input_schema")) for t in sent} == {
        t.name: t.parameters for t in BUNDLED.tools
    }
    ids = [re.findall(r'"(c\d{8})"', conversation(request.body)) for request in server.requests]
    assert all(each.count(one) == 2 for each in ids for one in each)
    assert len(list(chain(*ids))) == 2 * sum(len(m.calls) for task in BUNDLED.tasks for m in task.conversation())


def test_firing_every_plausible_call_wins_the_lenient_score_and_not_the_strict(cost, server):
    """It even has the right calls among its own."""
    guesses = {
        example_call(options[0]).raw_arguments: example_call(options[0])
        for t in BUNDLED.tasks[:12]
        for options in t.needs
    }
    server.behave = oracle(BUNDLED, spoil=lambda _, calls, __: [*calls, *guesses.values()])
    report = cost().report
    assert (report["correct"], report["strict"]["correct"], report["over_call_rate"]["value"]) == (112, 0, 112 / 124)


def test_the_references_tasks_are_scored(cost, server):
    server.behave = oracle(load_tasks(path := shared("cpc/data/tasks/search_agent_v1.json")))
    report = cost(path).report
    assert (report["tasks"], report["correct"], len(report["chains"])) == (25, 25, 3)
    assert (report["cost_usd"], report["cpc_usd"], report["unranked"]) == (None, None, "no price")


def own_tasks(port):
    expected = {"tool": "tide.lookup", "args": {"port": {"type": "exact", "value": port}}}
    task = {
        "task_id": "<b>t",
        "scenario_id": "s",
        "step": 1,
        "messages": [{"role": "user", "content": "Brest or Cork"}],
    }
    tools = [{"name": name, "inputSchema": {"port": {"type": "string"}}} for name in ("tide.lookup", "moon")]
    return write("own.json", {"tools": tools, "tasks": [task | {"expected": expected}]})


def test_a_failure_names_its_argument_and_a_new_key_or_price_is_rescored_without_a_request(cost, server):
    server.behave = lambda _: Say(calls=[("tide_lookup", '{"port": "Cork"}'), ("moon", "{}")], prompt_tokens=1000)
    report = cost(own_tasks("Brest"), "--price", "1,0").report
    assert report["by_task"]["<b>t"]["failures"] == ['tide.lookup: port was "Cork", expected "Brest"']
    assert (report["distractor_picks"], report["cpc_usd"]) == ({"moon": 1}, None)
    result = cost(own_tasks("Cork"), "--price", "3,0")
    assert (result.report["cpc_usd"], len(server.requests)) == ({"value": 0.003, "low": 0, "high": None}, 1)
    assert "<b>" not in (result.folder / "report.html").read_text()


@pytest.mark.parametrize(
    ("flags", "dollars"), [([], 400 * 0.15 + 600 * 0.075 + 50 * 0.6), (["--price", "1,2,0.5"], 800)]
)
def test_the_model_that_answered_is_priced_with_its_cached_and_reasoning_tokens(cost, server, flags, dollars):
    details = {"input_tokens_details": {"cached_tokens": 600}, "output_tokens_details": {"reasoning_tokens": 40}}
    body = {
        "model": "gpt-4o-mini-2024-07-18",
        "output": [],
        "usage": {"input_tokens": 1000, "output_tokens": 50, **details},
    }
    server.behave = lambda _: Raw(200, body)
    report = cost("--limit", 1, *flags, model="openai:gpt-4o").report
    assert (report["cost_usd"], report["usage"]["reasoning_tokens"]) == (pytest.approx(dollars / 1e6), 40)
    assert report["prices"]["gpt-4o-mini-2024-07-18"]["cache_read"] == (0.5 if flags else 0.075)


def test_an_hourly_rate_prices_the_time_in_use_once(cost, monkeypatch):
    result = cost("--limit", 4, "--hourly-rate", 3600)
    assert result.report["cost_usd"] == pytest.approx(
        sum(trial["replies"][0]["busy_seconds"] for trial in result.trials)
    )
    clock, times = SharedClock(), iter([10, 12, 16, 17])
    with monkeypatch.context() as patch:
        patch.setattr("toolbench.runner.throttle.time", type("Time", (), {"monotonic": lambda: next(times)}))
        first, second, first_end, second_end = map(clock.change, (1, 1, -1, -1))
    assert (first_end - first, second_end - second) == (4, 3)


def test_repeats_add_no_certainty_and_a_failed_request_costs_the_rank_until_it_is_resumed(cost, server):
    good = oracle(BUNDLED, spoil=lambda task, calls, _: calls * (task.kind != "filters"))
    server.behave = lambda request: error(400) if request.number == 0 else good(request)
    flags = ["--limit", 30, "--price", "1,1"]
    result = cost(*flags)
    assert (result.code, result.report["trials"], result.report["unranked"]) == (3, 29, "incomplete")
    once, thrice = cost(*flags).report, cost(*flags, "--repeats", 3).report
    assert (once["rank"], thrice["trials"], len(server.requests)) == (1, 90, 91)
    assert [thrice[key] for key in ("accuracy", "cpc_usd")] == [
        pytest.approx(once[key]) for key in ("accuracy", "cpc_usd")
    ]


@pytest.fixture
def contest(cost, server):
    """A dear and a cheap model that are both good, and a cheaper one that never calls."""
    server.behave = oracle(BUNDLED, spoil=lambda _, calls, request: calls * (request.body["model"] != "idle"))
    flags = ["--models", "compat:dear", "compat:cheap", "compat:idle", "--limit", 40]
    flags += ["--prices", "compat:dear=100,0", "compat:cheap=9,0", "compat:idle=0.1,0"]
    return lambda *more, **how: cost(*flags, *more, model=None, **how)


def ranks(report):
    return [config["rank"] for config in report["configs"].values()]


def test_a_minimum_accuracy_keeps_a_cheap_bad_model_from_winning(contest, toolbias):
    assert ranks(contest().report) == [3, 2, 1]
    result = contest("--min-accuracy", 0.5)
    assert (ranks(result.report), result.report["frontier"]) == ([2, 1, None], ["compat:idle", "compat:cheap"])
    assert [(pair["accuracy"]["real"], pair["cpc_ratio"]["real"]) for pair in result.report["pairs"][:2]] == [
        (False, True),
        (True, True),
    ]
    assert_fits(CostResult, result.report)
    assert "Cheapest per correct: clear. compat:cheap" in result.out
    [idle] = result.folder.glob("*idle*")
    assert toolbias("report", idle, "--min-accuracy", 0.5, "--no-figures", out="idle").code == 1


def test_each_model_runs_at_each_effort_under_one_cap(cost, server):
    flags = ["--efforts", "low", "high", "--limit", 5, "--price", "1000,0"]
    assert (cost(*flags, "--max-cost", 7.5).code, len(server.requests) <= 7) == (3, True)
    assert list(cost(*flags).report["configs"]) == ["compat:m (low)", "compat:m (high)"]
    assert [request.body["reasoning_effort"] for request in server.requests] == ["low"] * 5 + ["high"] * 5


def test_the_dashboard_sorts_and_shows_bias_and_earlier_runs(contest, cost, audit, server, toolbias, page):
    old = cost("--limit", 10, model="compat:cheap", out="old")
    manifest = old.json("manifest.json")
    manifest["sessions"][0]["started"] = "2020-01-01T00:00:00+00:00"
    write(old.folder / "manifest.json", manifest)
    new, server.behave = contest(), always_first
    result = toolbias(
        "report", new.folder, old.folder, audit(model="dear", out="audit").folder, "--min-accuracy", 0.5, out="all"
    )
    assert [(run["label"], run["tasks"]) for run in result.report["history"]] == [("compat:cheap", 10)]
    assert (result.report["tasks"], result.report["configs"]["compat:dear"]["bias"]["value"]) == (
        40,
        pytest.approx(0.4),
    )
    assert_fits(CostResult, result.report)
    page.goto((result.folder / "report.html").as_uri())
    table = page.locator("table").first

    def sorted_by(column):
        table.get_by_role("button", name=column).click()
        return [text.removeprefix("compat:") for text in table.locator("tbody th").all_inner_texts()]

    assert sorted_by("Cost per correct") == ["idle", "cheap", "dear"]
    assert sorted_by("Cost per correct") == ["dear", "cheap", "idle"]
    assert (sorted_by("Rank"), sorted_by("Rank")) == (["cheap", "dear", "idle"], ["dear", "cheap", "idle"])
    assert page.locator("img.plot").count() == 2


@pytest.mark.parametrize(
    ("flags", "said"),
    [("--models compat:a", "not both"), ("--prices compat:x=1,1", "should be MODEL=IN,OUT"),
     ("--price 1,1 --hourly-rate 1", "has no effect"), ("--audits .", "holds no run"), ("--choice exact", "arguments")],
)  # fmt: skip
def test_bad_flags_are_one_line_and_nothing_is_sent(cost, server, flags, said):
    result = cost(*flags.split())
    assert (result.code, result.err.count("\n"), said in result.err, server.requests) == (2, 1, True, [])
