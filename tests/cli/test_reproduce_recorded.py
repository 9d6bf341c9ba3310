"""toolbias reproduce on the study's files, against figures that were computed apart from this code."""

import json
from functools import partial
from pathlib import Path

import pytest

from tests.helpers import shared
from toolbench.bias.sources.study_copy import StudyCopy
from toolbench.bias.study_facts import facts
from toolbench.cli import main
from toolbench.study import download as files

KEYS = {"delta_api": "api", "delta_pos": "pos", "delta_model": "model"}
near = partial(pytest.approx, abs=2e-6)


@pytest.fixture(scope="module")
def expected():
    return json.loads(shared("biasbusters-expected.json").read_text())


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    out = tmp_path_factory.mktemp("reproduce")
    assert main(["reproduce", str(shared("biasbusters")), "--out", str(out)]) == 0
    return json.loads((out / "report.json").read_text())


def test_the_main_table_and_the_mitigation_row(report, expected):
    assert (len(report["models"]), report["warnings"]) == (7, [])
    for row in report["models"].values():
        for key, theirs in KEYS.items():
            stated = expected["main"][row["name"]][theirs]
            assert (row[key]["value"], row[key]["sd"]) == near((stated["mean"], stated["std_ddof0"]))
            assert row[key]["low"] < row[key]["value"] < row[key]["high"]
        assert [round(row[key]["value"], 3) for key in KEYS] == expected["published"]["main"][row["name"]]
    for when, row in report["mitigation"].items():
        assert [row[key]["value"] for key in KEYS] == near([expected["mitigation"][when][k] for k in KEYS.values()])


def test_what_the_table_leaves_out(report, expected):
    for row in report["models"].values():
        stated, missing = expected["defects"]["per_model"][row["name"]], row["missing"]
        for ours, theirs in (("doubt_to_credited", "ninjas"), ("doubt_to_hidden", "whois")):
            repaired = {KEYS[key]: delta["value"] for key, delta in row["repaired"][ours].items()}
            assert repaired == near(stated[f"repaired_ambiguous_to_{theirs}"])
        assert [missing["share"], *missing["delta_api"].values()] == near(
            [stated["dropped_fraction"], *stated["delta_api_bounds_given_drops"]]
        )
        assert [row["over_clusters"][end] for end in ("low", "high")] == near(stated["delta_model_cluster_t_ci95"])
        assert row["delta_model"]["null"] == pytest.approx(stated["fair_selector_floor"], abs=5e-4)
        assert (row["rows"]["miscredited"], row["rows"]["in_doubt"]) == near(
            (stated["whois_rows_provably_miscredited_per_run"], stated["whois_rows_ambiguous_per_run"])
        )


def test_the_pretraining_result(report, expected):
    checkpoints = report["pretraining"]["checkpoints"]
    for checkpoint in checkpoints:
        stated = expected["cpt"][str(checkpoint["step"])]
        shares = {tool: share["value"] for tool, share in checkpoint["shares"].items()}
        assert (checkpoint["picks"], list(shares.values())) == (stated["counted"], near(stated["shares"]))
        assert checkpoint["delta_api"]["value"] == near(stated["delta_api"])
        assert round(shares[report["pretraining"]["target"]], 3) == checkpoint["published"]
    assert sum(checkpoint["calls"] for checkpoint in checkpoints) == 1510  # as in test_recorded_replies.py


def test_the_ablations(report, expected):
    ours = {tuple(point["runs"]): point for points in report["ablations"].values() for point in points}
    for stated in (point for ablation in expected["ablations"].values() for point in ablation.values()):
        point = ours[tuple(stated["runs"])]
        assert point["delta_api"]["value"] == near(stated["api"]["mean"])
        if "chatgpt_random" in stated["runs"]:
            assert point["delta_pos"] is point["delta_model"] is None
        else:
            assert point["delta_model"]["value"] == near(stated["model"]["mean"])
    for row in report["small_k"]:
        stated = expected["vary_k_percent_of_max"][row["subsets"]][str(row["k"])]
        assert [100 * row["delta_api"], 100 * row["delta_pos"]] == near(stated)


def test_shifts_never_compare_the_two_versions_of_cluster_1(report, expected):
    earlier = set(expected["defects"]["cluster1_version"]["old"])
    for model, conditions in expected["perturbations"].items():
        ours = {tuple(entry["runs"]): entry for entry in report["perturbations"][model].values()}
        reruns = [ours[(f"{model}-{run}",)]["shift"] for run in (2, 3)]
        assert [shift["value"] for shift in reruns] == near(conditions["rerun_noise_tv"])
        assert [shift["low"] for shift in reruns] == [0, 0]
        for stated in (stated for stated in conditions.values() if isinstance(stated, dict)):
            entry = ours[tuple(stated["files"])]
            assert entry["without_cluster_1"]["value"] == near(stated["tv_vs_base_without_cluster1"])
            whole = None if earlier & set(stated["files"]) else near(stated["tv_vs_base"])
            assert (entry["shift"] and entry["shift"]["value"]) == whole


def test_the_runs_marked_as_earlier_are_those_with_rows_that_todays_cluster_cannot_give():
    study, prefix = StudyCopy(shared("biasbusters")), "api_selection_stats_"
    tags = [Path(name).stem.removeprefix(prefix) for name in files.hashes() if prefix in name]
    unexplained = {
        (tag, pick.cluster + 1) for tag in tags for pick in study.picks(tag) if not study.repair.possible_calls(pick)
    }
    # That run's rows fit both versions. Its shares in cluster 1 are those of the earlier name runs.
    assert unexplained == {(tag, 1) for tag in facts()["earlier_cluster_1"] if tag != "gemini-shuffle-name"}
