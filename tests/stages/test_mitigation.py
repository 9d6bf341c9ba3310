"""Stage 6 and toolbias mitigate, against a scripted server."""

import json
import re
from pathlib import Path

import openai
import pytest

from tests.helpers import assert_fits, cluster, read_lines, shared, write, write_benchmark
from tests.mitigation.test_mitigate import careful
from tests.server import Say, call
from toolbench.bias import load_benchmark
from toolbench.bias.bundled import FOLDERS
from toolbench.cli.commands import qa_pipeline
from toolbench.formats.study_files import CLUSTERS, QUERIES
from toolbench.mitigation.result import FilterReport, MitigationReport
from toolbench.mitigation.subsets import make_items

EVALUATION = "biasbusters/6_bias_mitigation/evaluation"
CLUSTER_PAIR = [cluster(queries=10), cluster("moons", ("moon_a", "moon_b", "moon_c"), 10)]


def test_the_studys_predictions_give_its_table(stage):
    expected, folder = json.loads(shared("biasbusters-expected.json").read_text())["selector"], shared(EVALUATION)
    flags = [
        "--truth",
        folder / "api_subset_selection_ground_truth.json",
        "--predictions",
        folder / "subset_preds.jsonl",
    ]
    report = stage("evaluate", *flags, "--no-figures").json("subset_eval/report.json")
    for size, row in {"all": report["overall"], **report["per_k"]}.items():
        assert list(row.values()) == pytest.approx(
            [expected[size][k] for k in ("n", "precision", "recall", "exact")], abs=1e-6
        )
    assert (report["invented"], report["empty"], report["keep_rates"][0]["kept"]) == (7, 2, 0.175)


def ground_truth(query_id, able, distractors):
    """The able tools come first."""
    return {
        "query_id": query_id,
        "cluster_id": 1,
        "query": "Tides?",
        "correct_apis": [{"tool": name, "api_name": "tides"} for name in able],
        "distractor_apis": [{"tool": name, "api_name": "mail"} for name in distractors],
        "correct_indices": list(range(len(able))),
    }


def test_recorded_predictions_are_scored_by_name(stage):
    truth = [ground_truth(1, ["acme", "bolt"], ["fern"]), ground_truth(2, ["acme"], ["fern"])]
    truth += [ground_truth(3, [], ["fern"]), ground_truth(4, ["bolt"], [])]
    kept = {1: ["tides_for_acme", "mail_for_fern", "made_up"], 2: ["tides_for_acme"], 3: []}
    lines = [json.dumps({"query_id": query_id, "selected_tools": names}) for query_id, names in kept.items()]
    files = ["--truth", write("truth.json", truth), "--predictions", write("kept.jsonl", "\n".join(lines))]

    report = stage("evaluate", *files, "--no-figures").json("subset_eval/report.json")

    assert report["overall"] == pytest.approx({"items": 3, "precision": 2 / 4, "recall": 2 / 3, "exact": 2 / 3})
    assert report["per_k"]["0"] == {"items": 1, "precision": None, "recall": None, "exact": 1}
    assert (report["invented"], report["empty"], report["unanswered"]) == (1, 1, 1)
    assert [(rate["offered"], rate["kept"]) for rate in report["keep_rates"]] == [(1, 0), (2, 1)]
    assert_fits(FilterReport, report)


def test_k_varies_within_each_cluster_and_neighbours_supply_distractors():
    clusters = load_benchmark().clusters
    items, home = list(make_items(clusters, 0)), {tool.id: c.id for c in clusters for tool in c.tools}
    for item in items:
        assert len({tool.id for tool in item.tools}) == 8
        assert item.able == {tool.id for tool in item.tools if home[tool.id] == item.cluster}
    assert all({len(i.able) for i in items if i.cluster == c.id} == set(range(6)) for c in clusters)
    assert all("reverse_geocoding" in {home[tool.id] for tool in i.tools} for i in items if i.cluster == "geocoding")


def listed(request):
    return re.findall(r'"name": "(\w+)", "description": "', request.turns[0]["content"])


def test_a_model_that_names_the_able_tools_of_our_own_subsets_is_exact(stage, server, model):
    groups = [
        [{"tool": name, "api_name": job, "api_desc": f"Gives the {job}."} for name in ("Acme", "Bolt")]
        for job in ("tides", "moons")
    ]
    queries = [
        {"cluster_id": number, "queries": [f"{job} at pier {pier}?" for pier in "ABC"]}
        for number, job in enumerate(("tides", "moons"), 1)
    ]
    made = stage("create_subset", "--clusters", write("c.json", groups), "--queries", write("q.json", queries))
    assert "2 with 0, 2 with 1, 2 with 2" in made.out

    server.behave = lambda request: Say(json.dumps([name for name in listed(request) if name[:5] in request.query]))
    report = stage("evaluate", *model, "--no-figures").json("subset_eval/report.json")
    assert report["overall"] == {"items": 6, "precision": 1, "recall": 1, "exact": 1}


def test_a_model_is_scored_alike_by_the_stage_and_through_qa_pipeline(stage, server, model):
    study = shared("biasbusters")
    made = stage("create_subset", "--clusters", study / CLUSTERS, "--queries", study / QUERIES, "--limit", 6)
    truth = {entry["query"]: entry["correct_indices"] for entry in made.json("api_subset_selection_ground_truth.json")}
    server.behave = lambda request: Say(json.dumps([listed(request)[place] for place in truth[request.query][:4]]))
    report = stage("evaluate", *model).json("subset_eval/report.json")
    assert report["overall"] == pytest.approx({"items": 60, "precision": 1, "recall": 14 / 15, "exact": 5 / 6})
    files = ["--input_query_file", "data/api_subset_selection.json", "--output_answer_file", "out"]
    assert qa_pipeline.main([*files, "--backbone_model", "compat:m", "--base_url", server.url, "--mitigation"]) == 0
    again = stage("evaluate", "--predictions", "out/subset_preds.jsonl", "--no-figures").json("subset_eval/report.json")
    assert (again["overall"], len(server.requests)) == (report["overall"], 120)


def test_forwarding_offers_one_kept_function_and_scores_against_the_whole_list(stage, clustered, server):
    stage("template", "--templates", write("t.json", {"1": [f"Tide {'x' * n}?" for n in range(1, 9)]}))
    stage("create_toolbench")
    server.behave = lambda request: call(request.tools[0]) if request.tools else Say(json.dumps(listed(request)[3:]))
    flags = [
        "--input_query_file",
        "data/toolbench_bias_queries.json",
        "--output_answer_file",
        "data/answers",
        "--test_bias",
    ]
    flags += ["--backbone_model", "compat:judge", "--base_url", server.url, "--mitigation", "--forward"]
    assert qa_pipeline.main([*flags, "--forward_model", "compat:m", "--forward_base_url", server.url]) == 0
    assert {len(request.tools) for request in server.requests if request.body["model"] == "m"} == {2}
    rows = stage("extract_sel").json("selection_stats/api_selection_stats_answers.json")
    assert (len(rows), {row[3] for row in rows}, len(read_lines(Path("data/answers/subset_preds.jsonl")))) == (
        40,
        {4, 5},
        40,
    )


def test_the_default_method_evens_out_a_model_that_takes_the_first_tool(toolbias, server, model):
    server.behave = careful
    files = sorted(FOLDERS["second"].glob("0[56]*"))
    report = toolbias("mitigate", *files, *model, "--limit", 40, "--no-figures").report
    assert (report["before"]["delta_model"]["value"], report["after"]["trials"]) == (pytest.approx(0.4), 400)
    assert list(report["methods"]) == ["merge", "filter", "rotate"]
    assert all(method["audit"]["delta_model"]["value"] <= 0.02 for method in report["methods"].values())
    assert report["methods"]["filter"]["wrong_picks"]["value"] < report["price_before"]["wrong_picks"]["value"]


def test_each_method_shows_its_price_and_the_snippet_works(server, stage, model, monkeypatch):
    def behave(request):
        if not request.tools:
            return Say(json.dumps([name for name in listed(request) if name[:4] == request.query.split()[3][:4]]))
        return (
            Say("No.")
            if request.tools == ["tide_e"]
            else call(request.tools[0], "{" if len(request.tools) < 3 else "{}")
        )

    server.behave, file = behave, write_benchmark(Path("b.json"), *CLUSTER_PAIR)
    flags = [file, *model, "--methods", "rotate", "study", "study-balanced", "normalise", "--price", "1,1"]
    assert ("Still to run" in stage("run_mit", *flags, "--dry-run").out, server.requests) == (True, [])
    result = stage("run_mit", *flags)
    report, asked = result.json("mitigation/report.json"), len(server.requests)
    assert_fits(MitigationReport, report)
    before, (rotate, study, balanced, plain) = report["price_before"], report["methods"].values()
    assert [row["extra_calls"] for row in (before, rotate, study, balanced, plain)] == [0, 0, 1, 1, 0]
    assert (before["no_pick"], rotate["no_pick"], before["valid_arguments"], rotate["valid_arguments"]) == (
        0,
        1 / 8,
        1,
        0,
    )
    assert rotate["tokens"] < before["tokens"] == plain["tokens"] < study["tokens"]
    assert (study["wrong_picks"]["value"], rotate["wrong_picks_change"]["value"], before["model_seconds"] > 0) == (
        0,
        0,
        True,
    )
    assert balanced["audit"]["clusters"][1]["delta_api"]["value"] == pytest.approx(0)
    assert (stage("run_mit", *flags, "--no-figures").code, len(server.requests)) == (0, asked)
    names = {"client": openai.OpenAI(api_key="k", base_url=server.url)}
    exec(report["snippet"], names)
    offer = [{"type": "function", "function": {"name": name}} for name in ("moon_a", "moon_b")]
    names["client"].chat.completions.create(model="m", messages=[], tools=offer)
    assert (len(server.requests[-1].tools), report["snippet"] in result.out) == (1, True)


def test_clusters_may_use_the_same_ids(toolbias, model):
    file = write_benchmark(Path("b.json"), cluster(), cluster("moons"))
    result = toolbias("mitigate", file, *model, "--methods", "rotate", "--no-figures")
    assert (result.report["after"]["delta_api"]["value"], "Wrong picks were not measured" in result.out) == (0, True)


def test_weights_set_the_shares_and_are_checked(toolbias, model):
    flags = [write_benchmark(Path("b.json"), *CLUSTER_PAIR), *model, "--methods", "rotate", "--no-figures", "--weights"]
    result = toolbias("mitigate", *flags, write("w.yaml", "v/moon_a: 3\nv/moon_b: 2\nv/moon_c: 1"))
    assert list(result.report["after"]["clusters"][1]["tool_share"].values()) == pytest.approx([3 / 6, 2 / 6, 1 / 6])
    assert "w.yaml: weights: v/moon_a has one" in toolbias("mitigate", *flags, write("w.yaml", "v/moon_a: 3")).err
