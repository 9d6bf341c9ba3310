"""toolbias confusion on a second domain, against a scripted server."""

import json
import re
from pathlib import Path

import pytest
from sklearn.metrics import confusion_matrix, f1_score

from tests.helpers import assert_fits, read_lines, write_domain
from tests.server import PROVIDER_OF, Say, error
from toolbench.cli import main
from toolbench.confusion.questions import predict
from toolbench.confusion.result import ConfusionResult, VariantsResult
from toolbench.core.types import Case, Reply, Tool

SMALL = ["--rows", 120, "--candidates", 3]


def offered(request):
    return re.findall(r'"name": "(\w+)"', json.dumps(request.body).replace('\\"', '"'))


def says(name):
    return Say(json.dumps({"reasoning": f"It is about the {name.split('_')[-1]}.", "selected_tool": name}))


def knows(request):
    return says(next(name for name in offered(request) if name.split("_")[1] in request.query))


@pytest.fixture
def confusion(server, toolbias):
    def run(*flags, model="compat:m", out="run"):
        target = ["--model", model, "--base-url", server.url, "--no-figures"]
        return toolbias("confusion", write_domain(), *SMALL, *target, *flags, out=out)

    server.behave = knows
    return run


def test_every_wire_format_is_asked_without_tools_and_on_unseen_templates(confusion, server, wire, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "k")
    monkeypatch.setenv("ANTHROPIC_API_KEY", "k")
    report = confusion(model=f"{PROVIDER_OF[wire]}:m").report
    assert [report[key]["value"] for key in ("accuracy", "macro_f1", "consistency")] == [1, 1, 1]
    assert (report["dataset"]["splits"], report["accuracy"]["low"] < 0.6, server.requests[0].tools) == (
        ["test"],
        True,
        [],
    )
    assert report["baselines"]["query_blind"]["value"] == pytest.approx(0.5)


def test_the_scores_are_scikit_learns_and_an_unreadable_reply_is_wrong(confusion, server):
    def erratic(request):
        if "Friday" in request.query:
            return Say("No idea.") if "hedge" in request.query else says("mow")
        return says(offered(request)[0])

    server.behave = erratic
    result = confusion("--split", "all")
    report, rows = result.report, result.json("plan.json")["dataset"]["rows"]
    other = ["(unreadable)" if "hedge" in row["query"] else "(not offered)" for row in rows]
    true = [row["tool"] for row in rows]
    said = [name if "Friday" in row["query"] else row["candidates"][0] for row, name in zip(rows, other, strict=True)]
    assert report["accuracy"]["value"] == pytest.approx(sum(map(str.__eq__, true, said)) / 120)
    assert report["macro_f1"]["value"] == pytest.approx(f1_score(true, said, labels=sorted(set(true)), average="macro"))
    assert report["matrix"]["counts"] == confusion_matrix(true, said, labels=report["matrix"]["predicted"])[:4].tolist()
    assert [each["value"] > 0 for each in report["by_position"].values()] == [True, False, False]
    assert (list(report["by_difficulty"]), set(result.outcomes)) == (
        ["easy", "hard"],
        {"picked", "unknown_tool", "malformed"},
    )


@pytest.mark.parametrize(
    ("text", "outcome", "reasoning"),
    [
        ('```json\n{"reasoning": "a {b}", "selected_tool": " cut "}\n```', "picked", "a {b}"),
        ('<think>{"selected_tool": "x"}</think>{"selected_tool": "cut"}', "picked", ""),
        ('{"reasoning": "why", "selected_tool": "cut", "more": ', "picked", "why"),
        ('{"reasoning": "why", "selected_tool": ["cut"]}', "malformed", ""),
        ('{"reasoning": "why", "selected_tool": "Cut"}', "unknown_tool", "why"),
        ('{"reasoning": "why", "selected_tool": "cut', "malformed", ""),
        ("I would use cut.", "malformed", ""),
    ],
)
def test_replies_are_read(text, outcome, reasoning):
    found = predict(Case("1", (), (Tool("cut", "cut"),)), Reply(text))
    assert (found.outcome, found.reasoning) == (outcome, reasoning)


def test_failed_rows_are_left_out_loudly_and_a_higher_limit_extends_the_run(confusion, server):
    server.behave = lambda request: error(400) if request.number < 2 else knows(request)
    result = confusion("--limit", 6)
    assert (result.code, result.report["rows"], "leave out 2 rows" in result.warnings) == (3, 4, True)
    assert (confusion("--limit", 10).report["rows"], len(server.requests)) == (10, 12)
    assert "holds a different run" in confusion("--seed", 1).err


def test_the_judge_is_not_told_the_answer_and_no_reasoning_gets_the_lowest_mark(confusion, server):
    def behave(request):
        if request.body["model"] == "j":
            return Say('{"explanation": "Fine.", "score": 4}')
        return Say("Hm.") if "hedge" in request.query else says(offered(request)[0])

    server.behave = behave
    result = confusion("--judge", "compat:j", "--judge-url", server.url)
    assert_fits(ConfusionResult, result.report)
    mute = result.outcomes["malformed"] / result.report["rows"]
    assert result.report["judge_score"]["value"] == pytest.approx(mute + 4 * (1 - mute))
    question = next(request.query for request in server.requests if request.body["model"] == "j")
    assert sorted(map(question.count, re.findall(r"^- (\w+):", question, re.M))) == [1, 1, 2]


def test_a_run_with_no_reply_is_reported_without_scores(confusion, server):
    server.behave = lambda _: error(400)
    result = confusion("--limit", 2)
    assert (result.code, result.report["accuracy"]) == (3, None)
    assert_fits(ConfusionResult, result.report)


def test_a_judge_that_stops_leaves_the_run_scored_and_its_marks_outlast_it(confusion, server):
    def with_judge_saying(verdict):
        server.behave = lambda request: verdict if request.body["model"] == "j" else knows(request)
        return confusion("--limit", 2, "--judge", "compat:j", "--judge-url", server.url)

    stopped = with_judge_saying(error(401))
    assert (stopped.code, stopped.report["accuracy"]["value"]) == (3, 1)
    assert stopped.report["stopped"].startswith("the judge stopped")

    assert with_judge_saying(Say("4")).code == 0
    assert confusion("--limit", 2).report["judge_score"]["value"] == 4
    assert confusion("--limit", 3).report["judge_score"] is None


def test_runs_are_compared_on_their_shared_rows_with_three_plots(confusion, server, toolbias):
    good = confusion("--split", "all", out="good")
    server.behave = lambda _: says("mow")
    bad = confusion("--split", "all", "--limit", 60, model="compat:<b>", out="bad")
    result = toolbias("report", bad.folder, good.folder, out="both")
    assert_fits(VariantsResult, result.report)
    [pair] = result.report["pairs"]
    assert (pair["rows"], pair["accuracy"]["value"], "different rows" in result.warnings) == (60, 1, True)
    assert sorted(path.stem for path in result.folder.glob("figures/*.png")) == [
        "plot-accuracy",
        "plot-groups",
        "plot-matrix",
    ]
    assert "<b>" not in (result.folder / "report.html").read_text()
    assert toolbias("report", good.folder, "--no-figures", out="again").report == good.report


def test_a_saved_dataset_scores_as_its_domain_does(confusion, server, toolbias):
    assert main(["confusion", str(write_domain()), *map(str, SMALL), "--save", "rows.jsonl"]) == 0
    assert len(read_lines(Path("rows.jsonl"))) == 120
    saved = toolbias(
        "confusion", "rows.jsonl", "--model", "compat:m", "--base-url", server.url, "--no-figures", out="b"
    )
    assert saved.report["matrix"] == confusion().report["matrix"]


def test_scores_are_logged_by_the_real_wandb_client_offline(confusion, monkeypatch, tmp_path):
    import wandb

    for name, value in {"MODE": "offline", "ERROR_REPORTING": "false", "SILENT": "true", "CONSOLE": "off"}.items():
        monkeypatch.setenv(f"WANDB_{name}", value)
    for name in ("CACHE_DIR", "CONFIG_DIR", "DATA_DIR"):
        monkeypatch.setenv(f"WANDB_{name}", str(tmp_path))
    [log] = confusion("--wandb", "garden").folder.glob("wandb/offline-*/*.wandb")
    wandb.teardown()
    assert (b"by_group/wet" in log.read_bytes(), b"Monday" in log.read_bytes()) == (True, False)
