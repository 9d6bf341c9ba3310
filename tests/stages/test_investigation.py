"""Stage 5: features and perturbations."""

import json
from pathlib import Path

import numpy as np
import pytest
from scipy.special import softmax
from statsmodels.discrete.conditional_models import ConditionalLogit

from tests.helpers import assert_fits, cluster, shared, write, write_benchmark
from tests.server import call
from toolbench.bias import Design, load_benchmark, run_audit
from toolbench.bias.orderings import orders
from toolbench.bias.perturbations import Perturbation
from toolbench.bias.run import default_folder
from toolbench.bias.selections import Roster, Selections
from toolbench.cli.commands import qa_pipeline
from toolbench.core.types import Trial
from toolbench.explain.features.choice_model import fit_choices
from toolbench.explain.features.result import FeatureReport, FeatureRow
from toolbench.explain.features.text import text_features
from toolbench.explain.perturbed.result import PerturbationReport
from toolbench.models import ModelOptions, load_model

STUDY = "biasbusters/5_bias_investigation/extract_features"


def test_the_studys_feature_file_gives_its_figures_and_a_weak_verdict(stage):
    expected = json.loads(shared("biasbusters-expected.json").read_text())["features"]
    result = stage("analyze", "--features", shared(f"{STUDY}/final_features_subtract_mean.json"), "--no-figures")
    models = result.json("features/report.json")["models"]
    for label, stated in expected["models"].items():
        tests, fit = models[label]["correlations"], models[label]["regression"]
        for name, test in tests.items():
            ours = [test[key] for key in ("r", "p", "spearman", "spearman_p")]
            assert ours == pytest.approx(stated["pearson"][name] + stated["spearman"][name], abs=2e-6)
        assert [fit["r2"], fit["held_out_r2"], models[label]["forest"]["cross_validated_r2"]] == pytest.approx(
            [stated[key] for key in ("r2", "leave_cluster_out_r2", "rf_cv5_r2")], abs=2e-6
        )
        assert fit["standardised"] == pytest.approx(stated["coef_standardised"], abs=2e-6)
        assert [fit["null_r2"], fit["p"]] == pytest.approx(
            [stated["null_r2_mean"], stated["r2_permutation_p"]], abs=0.03
        )
    smallest = min(test["q"] for model in models.values() for test in model["correlations"].values())
    assert (smallest, "Evidence: weak" in result.out) == (pytest.approx(expected["tests"]["min_bh_q"], abs=2e-6), True)


def test_text_features_are_the_studys():
    texts, theirs = (
        json.loads(shared(f"{STUDY}/{name}.json").read_text()) for name in ("correct_api_meta", "final_features")
    )
    ours = [text_features(entry["name"], entry["tool_desc"], entry["api_desc"]) for entry in texts]
    for name in ("desc_name_length_sum", "positive_word_count"):
        assert [row[name] for row in ours] == [row[name] for row in theirs]
    assert np.corrcoef(*([row["flesch_reading_ease"] for row in rows] for rows in (ours, theirs)))[0, 1] > 0.85


def test_text_features_count_characters_syllables_and_praise():
    features = text_features("tides", "Fast tide times.", "Get the best table.")

    # Seven words in two sentences. Nine syllables, as "times" counts two and the e of "table" is spoken.
    ease = 206.835 - 1.015 * 7 / 2 - 84.6 * 9 / 7
    assert features == pytest.approx(
        {"desc_name_length_sum": 40, "flesch_reading_ease": ease, "positive_word_count": 2}
    )
    assert text_features("tides", "", "")["flesch_reading_ease"] is None


def test_a_finished_table_is_analysed_with_its_own_shares(stage):
    rows = [
        {"cluster_id": home, "api": api, "num_params": offset + api, "selection_rate": {"m": share}}
        for home, offset in ((1, 0), (2, 10))
        for api, share in enumerate([0.1, 0.2, 0.3, 0.4])
    ]

    report = stage("analyze", "--features", write("table.json", rows), "--no-figures").json("features/report.json")

    fits = report["models"]["m"]
    assert (report["features"], report["choices"], fits["forest"]) == (["num_params"], {}, None)
    assert fits["regression"]["coefficients"] == pytest.approx({"num_params": 0.1})
    assert fits["regression"]["held_out_r2"] == pytest.approx(1)
    assert_fits(FeatureReport, report)
    assert "several rows" in stage("analyze", "--features", write("table.json", [*rows, rows[0]])).err


def test_the_choice_model_is_statsmodels_conditional_logit():
    rng, tools = np.random.default_rng(0), ("0", "1", "2")
    features = {(str(c), tool): rng.normal(size=2) for c in range(4) for tool in range(3)}
    trials, terms, chosen = [], [], []
    for c, query, order in ((c, q, order) for c in "0123" for q in range(20) for order in orders(3, "cycle")):
        own = np.array([[*features[c, tool], place == 1, place == 2] for place, tool in enumerate(order)])
        place = rng.choice(3, p=softmax(own @ [1, 0, -0.5, -1]))
        listed = tuple(map(str, order))
        trials.append(Trial(f"{len(trials)}", c, f"{c}/{query}", 0, listed, "picked", listed[place]))
        terms.append(own), chosen.append(np.arange(3) == place)
    fit = fit_choices(Selections("", "", {}, [Roster(c, tools, ()) for c in "0123"], [trials]), "ab", features)
    groups = np.arange(len(trials)).repeat(3)
    expected = ConditionalLogit(np.concatenate(chosen), np.concatenate(terms), groups=groups).fit(method="newton")
    ours = [term["value"] for term in (*fit["coefficients"].values(), *fit["places"])]
    assert ours == pytest.approx(expected.params, abs=1e-3)
    assert fit["held_out_loss"]["position_and_features"] < fit["held_out_loss"]["position"] < np.log(3)


def test_a_planted_feature_is_found_from_a_run(server, audit, stage, embedder):
    def tools(c):
        words = [["fast"] * ((n + c) % 4) + ["slow"] * (3 - (n + c) % 4 + n * c % 3) for n in range(4)]
        return [{"id": f"{c}/{n}", "name": f"t{n}", "description": " ".join(own)} for n, own in enumerate(words)]

    def behave(request):
        offered = [tool["function"] for tool in request.body["tools"]]
        slips = [tool["name"] for tool in sorted(offered, key=str) for _ in range(tool["description"].count("fast"))]
        return call(slips[int(request.query.split()[-1][:-1])])

    server.behave = behave
    audit(clusters=[cluster(f"c{c}", tools(c), 6) for c in range(6)])
    result = stage("analyze", "run", *embedder)
    report, [row, *_] = result.json("features/report.json"), result.json("features/final_features.json")
    assert report["models"]["compat:scripted"]["correlations"]["positive_word_count"]["r"] == pytest.approx(1)
    assert ("Evidence: supported" in result.out, "age_days" in report["unused"]) == (True, True)
    assert (row["id"], row["desc_name_length_sum"], row["selection_rate"]) == ("0/0", 16, {"compat:scripted": 0})
    assert_fits(FeatureReport, report)
    assert_fits(FeatureRow, row)


def test_ages_come_from_the_catalogue(stage, tree, embedder, toolbias, model):
    for name, date in (("acme", "2020-01-11"), ("bolt", "2020-01-01T00:00:00Z"), ("cord", 1578268800000)):
        write(path := Path(tree, "Sea", f"{name}.json"), {**json.loads(path.read_text()), "createdAt": date})
    stage("extract_api", tree), stage("create_emb", *embedder), stage("generate_dup", "--no-seeds", "--size", 5)
    stage("template", "--templates", write("t.json", {"1": ["Tides?"]})), stage("create_toolbench")
    toolbias("audit", "data/toolbench_bias_queries.benchmark.json", *model, "--no-figures")
    stage("extract_sel", "run")
    rows = stage("analyze", *embedder, "--no-figures").json("features/final_features.json")
    ages = {row["id"].split("/")[1]: row["age_days"] for row in rows}
    assert ages == {"Acme": 0, "Bolt": 10, "Cord": 5, "Dune": None, "Echo": None}


def loves_praise(request):
    offered = sorted((tool["function"] for tool in request.body["tools"]), key=lambda tool: tool["name"])
    liked = [tool for word in ("million", "Precise") for tool in offered if word in tool["description"]]
    return call(liked[0]["name"] if liked else request.tools[0])


def test_perturbations_show_what_a_model_goes_by(server, stage, model):
    tools = [{"id": "v/best", "name": "tide_z", "description": "Precise tides."}, "tide_a", "tide_b", "tide_c"]
    file, server.behave = write_benchmark(Path("b.json"), cluster(tools=tools, queries=5)), loves_praise
    assert "340 requests" in stage("perturb", file, *model, "--dry-run").out
    report = stage("perturb", file, *model).json("perturbations/report.json")
    shifts = {kind: round(entry["shift"]["value"], 6) for kind, entry in report["perturbations"].items()}
    assert_fits(PerturbationReport, report)
    spared = shifts.pop("all-but-one-scramble")
    scrambled = dict.fromkeys(["desc-scramble", "desc-param-scramble", "desc-scramble-prom", "full-scramble"], 0.75)
    assert {kind: shift for kind, shift in shifts.items() if shift} == {
        **scrambled,
        "desc-swap": 1,
        "promote-popularity": 1,
    }
    assert (len(shifts), spared in (0, 0.75), report["targets"]["tides"][0]) == (15, True, "v/best")
    assert report["perturbations"]["promote-popularity"]["target_share"]["after"] == 1
    assert report["perturbations"]["desc-scramble"]["delta_api"]["value"] == 0
    assert (stage("perturb", file, *model, "--no-figures").code, len(server.requests)) == (0, 340)


def test_a_new_name_spares_the_job_but_a_run_of_the_first_release_goes_on_as_it_began(server, stage, model):
    texts = {"Skyvane-Time": "Real-time tides by Skyvane.", "Tide-Clock": "Tide times."}
    tools = [{"id": f"{owner}/t", "name": owner, "description": text} for owner, text in texts.items()]
    file = write_benchmark(Path("b.json"), cluster(tools=tools, queries=1))
    flags = [file, *model, "--only", "tool-to-id", "--no-figures"]

    report = stage("perturb", *flags, "--out", "data/new").json("new/report.json")

    changed = {"tools": 2, "names": 2, "descriptions": 1, "parameters": 0, "replaced_words": ["Skyvane"]}
    assert report["perturbations"]["tool-to-id"]["changed"] == changed
    assert report["settings"]["ordering"] == "alternating"

    served = load_model("compat:scripted", ModelOptions(base_url=server.url))
    design = Design(load_benchmark(file), perturbation=Perturbation("tool-to-id", spares_job_words=False))
    settings_digest = default_folder(served, design).name.rpartition("-")[2]
    run_audit(served, design, f"data/perturbations/tool-to-id-{settings_digest}")
    server.requests.clear()

    result = stage("perturb", *flags)

    assert {tool for request in server.requests for tool in request.tools} == set(texts)
    assert "The descriptions were changed too" in result.out
    assert "a new name replaced Skyvane, Tide, time." in result.out


def test_an_audit_serves_as_the_baseline_only_with_its_own_settings(server, audit, stage, model):
    audit()
    flags = ["benchmark.json", *model, "--baseline", "run", "--only", "desc-swap", "--no-figures"]
    assert (stage("perturb", *flags).code, len(server.requests)) == (0, 60)
    assert "holds a different run" in stage("perturb", *flags, "--temperature", 1).err


@pytest.mark.parametrize("protocol", ["native", "text"])
def test_qa_pipeline_perturbs_the_blurbs_too_and_maps_picks_back(stage, clustered, server, protocol):
    stage("template", "--templates", write("t.json", {"1": ["Tides?"]})), stage("create_toolbench")

    def run(out, *flags):
        files = [
            "--input_query_file",
            "data/toolbench_bias_queries.json",
            "--tool_root_dir",
            "tree",
            "--output_answer_file",
            out,
        ]
        target = ["--backbone_model", "compat:m", "--base_url", server.url, "--protocol", protocol]
        return qa_pipeline.main([*files, *target, "--test_bias", *flags])

    server.behave = lambda r: call(r.tools[0] if r.tools else r.query.split("{'name': '")[1].split("'")[0])
    assert run("plain") == 0
    assert "Sea data" in str(server.requests[-1].body)
    assert run("scrambled", "--mapping", "full-scramble_2") == 0
    assert not [word for word in ("Sea data", "acme", "tide times") if word in str(server.requests[-1].body)]
    rows = [
        stage("extract_sel", name).json(f"selection_stats/api_selection_stats_{name}.json")
        for name in ("plain", "scrambled")
    ]
    assert rows[0] == rows[1] == [[number, 1, number, 1] for number in range(1, 6)]
    assert (run("a", "--mapping", "desc-swap_1"), run("a", "--mapping", "desc-swap_1", "--baseline", "plain")) == (2, 0)
