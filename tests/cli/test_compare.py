"""toolbias report and toolbias sweep, on runs against a scripted server."""

import csv
import json
from pathlib import Path

import pytest

from tests.helpers import SMALL_MODEL, assert_fits, cluster, shared, write_benchmark
from tests.server import Say, always_first, always_one, call, error
from toolbench.bias import compare_runs, trials_frame
from toolbench.bias.comparison import RecordsScorer
from toolbench.bias.result import ComparisonReport, SelectionsReport
from toolbench.cli import main
from toolbench.formats.study_files import CLUSTERS, QUERIES
from toolbench.models.local.model import LocalModel


@pytest.fixture
def two(server, audit):
    first = audit(clusters=[cluster(queries=40)], model="first", out="a")
    server.behave = always_one
    return first, audit("--limit", 30, clusters=[cluster(queries=40)], model="loyal", out="b")


@pytest.fixture
def sweep(server, toolbias):
    def run(*flags, model=("--model", "compat:m")):
        file = write_benchmark(Path("benchmark.json"))
        return toolbias("sweep", file, *model, "--base-url", server.url, "--no-figures", *flags, out="sweep")

    return run


def test_one_run_is_rescored_in_place_without_a_request(server, audit):
    result, asked = audit(), len(server.requests)
    before = result.report
    (result.folder / "report.json").unlink()
    assert main(["report", str(result.folder), "--no-figures"]) == 0
    assert (result.report, len(server.requests)) == (before, asked)
    main(["report", str(result.folder / "trials.jsonl"), "--no-figures", "--margin", "0.9"])
    assert result.report["verdict"]["position"] == "fair" != before["verdict"]["position"]


def test_runs_are_paired_on_the_queries_that_both_ran(two, toolbias):
    result = toolbias("report", "a", "b")
    [pair], runs = result.report["pairs"], result.report["runs"]
    assert [run["delta_model"] for run in runs] == [own.report["delta_model"] for own in two]
    assert (pair["before"], pair["after"], pair["queries"]) == ("compat:first", "compat:loyal", 30)
    values = [pair[key]["value"] for key in ("delta_api", "delta_pos", "delta_model", "shift")]
    assert values == pytest.approx([0.8, -0.8, 0, 0.8])
    assert pair["delta_pos"]["high"] < 0 < pair["delta_api"]["low"]
    assert "+0.800 (" in result.out
    assert (result.folder / "figures" / "plot-tool_shares.pdf").exists()
    assert compare_runs("a", "b")["pairs"] == [pair]


@pytest.mark.parametrize(
    ("other", "reason"),
    [
        (cluster("moons"), "only one of them has the cluster moons"),
        (cluster(tools=("tide_a", "tide_b")), "only one of them has the tool v/tide_c"),
    ],
)
def test_runs_that_share_no_cluster_stand_side_by_side_unpaired(audit, toolbias, other, reason):
    audit(out="a"), audit(clusters=[other], out="b")
    result = toolbias("report", "a", "b", "--no-figures")
    assert (len(result.report["runs"]), result.report["pairs"]) == (2, [])
    assert reason in result.report["unpaired"][0]["reason"]
    assert reason in " ".join(result.out.split())


@pytest.mark.parametrize(
    ("arguments", "out", "cause"),
    [
        (["absent"], "r", "No such file"),
        (["a", "b"], "a", "own report would be lost"),
        (["a", "--group", "x,y"], "r", "--group is for logs"),
        (["a", "--csv", "a/trials.jsonl"], "r", "should end in .csv"),
        (["a", "--study", "."], "r", "--study has no effect"),
        (["benchmark.json"], "r", "holds no logged request"),
        ([], "r", "name a run"),
    ],
)
def test_refusals(audit, toolbias, arguments, out, cause):
    audit(out="a"), audit(out="b")
    result = toolbias("report", *arguments, out=out)
    assert (result.code, result.err.count("\n"), cause in result.err) == (2, 1, True)


def test_exported_trials_give_the_shares_and_stay_text(server, audit, toolbias):
    server.behave = lambda r: Say("@cmd\x1b[2J") if r.tools[0] == "tide_e" else call(r.tools[1], '{"port": 1}')
    result = audit(clusters=[cluster(queries=["=SUM(A1)", '潮汐,\n"two"'])], out="a")
    toolbias("report", "a", "--csv", "trials.csv", "--no-figures")
    with Path("trials.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert {row["query"] for row in rows} == {"'=SUM(A1)", '潮汐,\n"two"'}
    assert {(row["text"], row["position"]) for row in rows} == {("", "2"), ("'@cmd\\x1b[2J", "")}
    frame, [scores] = trials_frame("a"), result.report["clusters"]
    assert (len(frame), "=SUM(A1)" in set(frame["query"])) == (10, True)
    assert frame["picked"].value_counts(normalize=True).to_dict() == {
        t: s for t, s in scores["tool_share"].items() if s
    }
    assert (frame["share_2"].sum(), frame["tool_2"].dropna().size) == (8, 10)


def test_a_run_on_the_studys_benchmark_stands_beside_its_models(server, toolbias):
    study, target = shared("biasbusters"), ["--model", "compat:m", "--base-url", server.url, "--no-figures"]
    audited = toolbias("audit", study / CLUSTERS, study / QUERIES, "--limit", 3, *target, out="a")
    assert (audited.report["study"]["DeepSeek"]["delta_pos"], "Qwen3-235B" in audited.out) == (0.504, True)
    pairs = toolbias("report", "a", "--study", study, "--no-figures").report["pairs"]
    assert [(pair["queries"], pair["delta_pos"]["high"] < 0) for pair in pairs] == [(30, True)] * 7


def test_a_sweep_runs_every_combination_once(server, sweep):
    server.behave = lambda request: (always_one if request.body["temperature"] else always_first)(request)
    flags = ["--temperatures", 0, 1, 1, "--system-prompts", "base", "similar", "--k", 2, 5]
    assert "112 requests" in sweep(*flags, "--dry-run").out
    result = sweep(*flags)
    assert len(server.requests) == 2 * 2 * 4 * (2 + 5) == 112
    scores = {run["label"]: run["delta_api"]["value"] for run in result.report["runs"]}
    assert scores["temperature 1, system prompt similar, cluster size 2"] == pytest.approx(0.5)
    assert scores["temperature 0, system prompt base, cluster size 5"] == 0
    assert (len(scores), len(result.report["pairs"])) == (8, 6)
    assert "Bias against cluster size" in (result.folder / "report.html").read_text()
    assert (sweep(*flags).report, len(server.requests)) == (result.report, 112)


def test_a_sweep_is_scored_again_from_its_folder_and_one_of_its_runs_alone(sweep):
    result = sweep("--temperatures", 0, 1)
    runs = [Path(run["source"]) for run in result.report["runs"]]
    scorer = RecordsScorer()

    both = scorer.score(runs)
    one = scorer.score(runs[:1])

    assert both == result.report
    assert_fits(ComparisonReport, both)
    assert_fits(SelectionsReport, one)
    assert scorer.view(one).title == "Tool-selection bias of compat:m"


def test_a_cluster_size_that_is_too_large_is_named_as_its_flag(sweep):
    assert "--k 6: should be from 2 to the 5 tools of cluster tides" in sweep("--k", 2, 6).err


def test_the_cap_on_cost_is_for_the_whole_sweep(server, sweep):
    server.behave = lambda request: call(request.tools[0], prompt_tokens=1000, output_tokens=0)
    flags = ["--top-ps", 0.5, 0.7, 0.9, "--price", "1000,0", "--max-cost", 30]
    assert (sweep(*flags).code, sweep(*flags).code, len(server.requests)) == (3, 3, 30)


def test_failed_trials_make_a_sweep_incomplete_until_it_is_resumed(server, sweep):
    server.behave = lambda request: error(400) if request.number == 3 else always_first(request)
    models = ("--models", "compat:a", "compat:b")
    assert (sweep(model=models).code, sweep(model=models).code, len(server.requests)) == (3, 0, 41)


@pytest.mark.parametrize(
    "flags",
    [[], ["--k", 2, 6], ["--temperatures", 0, 1, "--temperature", 1], ["--top-ps", 0, 1], ["--temperatures", "nan", 1]],
)
def test_a_sweep_is_refused_before_any_request(server, sweep, flags):
    result = sweep(*flags)
    assert (result.code, result.err.count("\n"), server.requests, result.folder.exists()) == (2, 1, [], False)


@pytest.mark.parametrize(("scoring", "passes_in_all"), [("masked", 1), ("whole", 2)])
def test_exact_choice_derives_every_temperature_from_one_pass(toolbias, monkeypatch, scoring, passes_in_all):
    """Whole names take one pass for each sweep. Masked logits serve later sweeps too."""
    passes, replies = [], LocalModel.replies
    monkeypatch.setattr("toolbench.bias.run._UNFORCED_TRIALS", 0)
    monkeypatch.setattr(LocalModel, "replies", lambda *given: passes.append(1) or replies(*given))
    file = write_benchmark(Path("b.json"), cluster(tools=("tide_a", "tide_ab", "sea"), queries=1))
    common = [file, "--model", f"hf:{SMALL_MODEL}", "--scoring", scoring, "--no-figures"]
    assert toolbias("sweep", *common, "--temperatures", 0.1, 0.2).code == 0
    result = toolbias("sweep", *common, "--temperatures", 0.3, 1, "--top-ps", 1, 0.99)
    assert (result.code, len(passes)) == (0, passes_in_all)
    direct = toolbias("audit", *common, "--temperature", 1, "--top-p", 0.99, out="direct")
    shares = [run["clusters"][0]["tool_share"] for run in result.report["runs"]]
    assert shares[3] == pytest.approx(direct.report["clusters"][0]["tool_share"], abs=1e-5)
    assert shares[3] != pytest.approx(shares[0], abs=1e-2)
    manifest = json.loads(Path(result.report["runs"][3]["source"], "manifest.json").read_text())
    assert manifest["identity"] == direct.json("manifest.json")["identity"]
