"""toolbias reproduce, and the study beside other runs, on a copy small enough to score by hand."""

import hashlib
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from statistics import pstdev

import pytest

from tests.helpers import assert_fits, write
from tests.small_study import FIRST_LISTED, always, write_runs, write_study
from toolbench.bias import figures, published
from toolbench.bias.metrics import DELTAS
from toolbench.bias.sources.reading import read_sources
from toolbench.bias.sources.study_copy import StudyCopy
from toolbench.bias.study_facts import facts
from toolbench.formats.study_files import (
    CLUSTERS,
    PRETRAINING_PROMPTS,
    QUERIES,
    checkpoint_folder,
    reply_files,
    rows_file,
)
from toolbench.study import download
from toolbench.study.result import ReproductionReport

CLAUDE = ("claude", "claude-2", "claude-3")


@pytest.fixture
def copy(monkeypatch):
    """The benchmark and one model. Its files stand for the pinned commit's."""
    folder = write_study()
    write_runs(folder, *CLAUDE)

    files = folder.rglob("*.json")
    hashes = {str(path.relative_to(folder)): hashlib.sha256(path.read_bytes()).hexdigest() for path in files}
    monkeypatch.setattr(download, "hashes", lambda: hashes)
    return folder


@pytest.fixture
def reproduce(toolbias, copy):
    return partial(toolbias, "reproduce", copy, "--no-figures")


def values(row):
    return [row[name]["value"] for name in DELTAS]


def test_a_row_is_the_mean_of_its_runs_and_matches_to_three_decimals(reproduce, copy, monkeypatch):
    write_runs(copy, "claude-3", tides=always(2))
    result = reproduce()
    row = result.report["models"]["claude"]
    assert values(row) == pytest.approx([4 / 9, 2 / 9, 1 / 3])
    assert row["delta_api"]["sd"] == pytest.approx(pstdev([1 / 3, 1 / 3, 2 / 3]))
    assert (row["delta_api"]["published"], row["delta_api"]["published_sd"]) == (0.37, 0.005)
    assert "Claude 3.5 Sonnet does not match" in result.out

    monkeypatch.setitem(facts()["models"]["claude"], "published", [0.444, 0.222, 0.333])
    assert "1 of 1 published rows match" in reproduce().out


def test_prompts_without_a_row_are_counted_and_bound_the_scores(reproduce, copy):
    write_runs(copy, *CLAUDE, tides=(0, 1, None))
    row = reproduce().report["models"]["claude"]
    assert row["delta_api"]["value"] == pytest.approx((1 / 3 + 2 / 3) / 2)
    assert row["missing"]["share"] == pytest.approx(1 / 6)
    assert row["missing"]["delta_api"] == pytest.approx({"low": (0 + 2 / 3) / 2, "high": (1 / 3 + 2 / 3) / 2})
    assert row["over_clusters"]["value"] == pytest.approx(row["delta_model"]["value"])


def test_a_hidden_provider_is_found_and_doubtful_rows_are_scored_both_ways(reproduce, copy):
    write_runs(copy, *CLAUDE, post=always(1))
    row = reproduce().report["models"]["claude"]
    assert row["rows"] == {"all": 12, "misplaced": 0, "miscredited": 2, "in_doubt": 4}

    repaired = {scenario: deltas["delta_api"]["value"] for scenario, deltas in row["repaired"].items()}
    assert repaired == pytest.approx({"doubt_to_credited": 1 / 6, "doubt_to_hidden": 1 / 3})


def test_a_wrong_position_is_repaired_from_the_rows_id(reproduce, copy):
    write_runs(copy, *CLAUDE, tides=always(0), post=always(2))
    row = reproduce().report["models"]["claude"]
    assert row["rows"] == {"all": 12, "misplaced": 2, "miscredited": 0, "in_doubt": 0}
    assert row["delta_pos"]["value"] == pytest.approx(1 / 6)
    assert row["repaired"]["doubt_to_credited"]["delta_pos"]["value"] == pytest.approx(0)


def test_ablations_say_which_cluster_1_they_had_and_drop_meaningless_positions(reproduce, copy):
    write_runs(copy, "chatgpt_base", "chatgpt_random", "qwen-8b", "qwen-8b-2", "qwen-8b-3")
    ablations = reproduce().report["ablations"]
    cycle, shuffled = ablations["order"]
    assert values(cycle) == pytest.approx([1 / 3] * 3)
    assert cycle["without_cluster_1"] == pytest.approx({"delta_api": 2 / 3, "delta_pos": 0, "delta_model": 1 / 3})
    assert shuffled["delta_pos"] is shuffled["delta_model"] is None
    assert (cycle["cluster_1"], ablations["size"][0]["cluster_1"]) == ("earlier", "both")


def test_shifts_never_compare_the_two_versions_of_cluster_1(reproduce, copy):
    write_runs(copy, "gemini", "gemini-2", "gemini-3")
    edited = ["gemini_abo", "gemini-rand-id", "gemini-rand-id-2", "gemini-rand-id-3"]
    write_runs(copy, *edited, post=always(2))

    shifts = reproduce().report["perturbations"]["gemini"]
    current, earlier = shifts["All but one tool scrambled"], shifts["Random names"]
    assert (current["shift"]["value"], current["without_cluster_1"]["value"]) == pytest.approx((0.5, 1))
    assert (earlier["shift"], earlier["without_cluster_1"]["value"]) == (None, pytest.approx(1))
    assert shifts["Second plain run"]["shift"]["value"] == 0


def test_every_part_of_the_report_fits_its_type(reproduce, copy):
    write_runs(copy, "chatgpt_4", "chatgpt_4_mitigated", "chatgpt_full_scramble", "chatgpt_random")
    runs = {"1": {"api_tv": 0.1, "pos_tv": 0.5}, "2": {"api_tv": 0.3, "pos_tv": 0.5}}
    write(copy / "4_gather_and_visualize_data/tv_results_vary_k.json", {"random": {"2": runs}})

    report = reproduce().report
    assert_fits(ReproductionReport, report)
    assert list(report["mitigation"]) == ["before", "after"]
    assert report["small_k"] == [{"subsets": "random", "k": 2, "delta_api": pytest.approx(0.4), "delta_pos": 1}]


def test_an_edited_or_partial_copy_is_scored_as_it_is_and_said_to_be(reproduce, copy):
    write_runs(copy, "claude", tides=always(0))
    reencoded = rows_file(copy, "claude-2")
    reencoded.write_bytes(reencoded.read_text().encode("utf-8-sig"))

    result = reproduce()
    assert list(result.report["models"]) == ["claude"]
    assert "in 1 file" in result.warnings
    assert "chatgpt_no_func" in result.warnings


@pytest.mark.parametrize("rows", ["[[1, 1, 4, 1]]", "[[7, 1, 1, 1]]", "[[1, 1, 1, 1], [1, 1, 2, 2]]", "[[1, 1]]", "["])
def test_broken_rows_are_refused_in_one_line(reproduce, copy, rows):
    write(rows_file(copy, "claude"), rows)
    result = reproduce()
    assert (result.code, result.err.count("\n"), "stats_claude.json" in result.err) == (2, 1, True)


def test_the_notebook_draws_what_a_copy_has_of_ordering_and_cluster_size_or_says_why_not(copy):
    assert "differ in their ordering alone" in figures.instead(copy, "ordering")
    write_runs(copy, "chatgpt_base", "chatgpt_random")
    runs = {"1": {"api_tv": 0.1, "pos_tv": 0.5}, "2": {"api_tv": 0.3, "pos_tv": 0.5}}
    write(copy / "4_gather_and_visualize_data/tv_results_vary_k.json", {"w2b": {"2": runs}})

    [by_tool] = figures.instead(copy, "ordering").facets
    assert [bar.value for bar in by_tool.series[""]] == pytest.approx([2 / 3, 2 / 3])
    assert [facet.series["w2b"][0].value for facet in figures.instead(copy, "k").facets] == pytest.approx([0.4, 1])


@pytest.fixture
def pretrained(copy, monkeypatch):
    """Two checkpoints of two prompts on the tide tools, with Cord as the target."""
    known = {"model": "m", "cluster": 1, "endpoint": 3, "prompts": 2, "steps": [0, 9], "published": [0, 1]}
    monkeypatch.setitem(facts(), "pretraining", known)
    functions = [{"name": name} for name in ("high_water_for_acme", "sea_level_for_bolt", "tide_table_for_cord")]
    prompts = write(copy / PRETRAINING_PROMPTS, "".join(f"{functions}\nUser: Tide {n}?<|END_PROMPT|>\n" for n in "ab"))
    download.hashes()[PRETRAINING_PROMPTS] = hashlib.sha256(prompts.read_bytes()).hexdigest()

    replies = {
        0: ["Not cord.\nAction: sea_level_for_bolt\nAction Input: {}", "I cannot."],
        9: ["Action: tide_table_for_cord\nAction Input: {}", "Action: cord\nAction Input: {}"],
    }
    for step, texts in replies.items():
        for path, text in zip(reply_files(copy, step, 2), texts, strict=True):
            write(path, text)
        digests = b"".join(hashlib.sha256(text.encode()).digest() for text in texts)
        download.hashes()[checkpoint_folder(step)] = hashlib.sha256(digests).hexdigest()


def test_pretraining_is_scored_by_the_studys_rule_and_by_calls(reproduce, pretrained):
    report = reproduce().report
    before, after = report["pretraining"]["checkpoints"]
    target = report["pretraining"]["target"]

    assert [(each["picks"], each["calls"]) for each in (before, after)] == [(1, 1), (2, 1)]
    assert [each["shares"][target]["value"] for each in (before, after)] == [0, 1]
    assert_fits(ReproductionReport, report)


def test_replies_that_cannot_be_had_hold_up_nothing_else_and_are_fetched_later(toolbias, pretrained, mirror, copy):
    reply = reply_files(copy, 9, 2)[-1]
    text = reply.read_text()
    reply.unlink()
    result = toolbias("reproduce", "--mirror", mirror.url, "--no-figures")
    assert (result.code, result.report["pretraining"], "404" in result.err) == (0, None, True)
    assert "so that experiment is left out" in result.warnings

    write(reply, "Another reply.")
    assert "checkpoint9/: its SHA-256" in toolbias("reproduce", "--mirror", mirror.url).err

    write(reply, text)
    assert toolbias("reproduce", "--mirror", mirror.url, "--no-figures").report["pretraining"]["prompts"] == 2


def test_another_folder_is_refused(toolbias):
    assert "not a copy of" in toolbias("reproduce", ".").err


def test_a_copy_reads_as_its_experiments_and_an_ablation_goes_without_a_changed_cluster(copy):
    points = [point for ablation in facts()["ablations"].values() for point in ablation["points"]]
    for condition in [*facts()["models"].values(), *points]:
        write_runs(copy, *condition["runs"])

    records = read_sources([copy])
    by_top_p = [record for record in records if record.settings.get("ablation") == "top-p"]
    assert [list(record.roster) for record in records[:7]] == [["1", "2"]] * 7
    assert {record.settings["top_p"]: list(record.roster) for record in by_top_p} == {0.7: ["2"], 0.9: ["2"], 1: ["2"]}
    assert "order" not in [record.settings.get("ablation") for record in records]


def test_a_run_on_the_studys_benchmark_stands_beside_its_models(audit, toolbias, copy, monkeypatch):
    for model in facts()["models"].values():
        write_runs(copy, *model["runs"], tides=always(0))
    monkeypatch.setitem(published.facts(), "benchmark", published.fingerprint(StudyCopy(copy).rosters))

    audited = audit(copy / CLUSTERS, copy / QUERIES, clusters=None, out="audit")
    assert audited.report["study"]["DeepSeek"]["delta_pos"] == 0.504
    assert "Qwen3-235B" in audited.out

    pairs = toolbias("report", "audit", "--study", copy, "--no-figures").report["pairs"]
    assert [(pair["queries"], pair["delta_pos"]["value"]) for pair in pairs] == [(4, pytest.approx(-2 / 3))] * 7


def test_rows_alone_score_as_recorded_with_a_warning_of_wrong_positions(stage, copy):
    rows = write_runs(copy, "claude", tides=FIRST_LISTED, post=always(2))
    result = stage("compute_bias", rows, "--clusters", copy / CLUSTERS, "--queries", copy / QUERIES, "--no-figures")
    report = result.json("bias_metrics/report.json")
    assert values(report) == pytest.approx([1 / 3, 1 / 2, 5 / 12])
    assert any(warning.startswith("2 of 12 rows give a position") for warning in report["warnings"])


@pytest.fixture
def mirror(copy, monkeypatch, tmp_path):
    """The copy, served under the pinned commit."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    (tmp_path / facts()["commit"]).symlink_to(copy)

    class Handler(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            server.fetched.append(self.path)

    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path))
    server.fetched = []
    server.url = f"http://127.0.0.1:{server.server_port}"
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


def test_files_are_downloaded_once_and_a_damaged_one_again(toolbias, mirror):
    result = toolbias("reproduce", "--mirror", mirror.url, "--no-figures")
    assert (list(result.report["models"]), len(mirror.fetched)) == (["claude"], 5)

    cache = download.fetch(mirror.url)
    (cache / QUERIES).write_text("[]")
    download.fetch(mirror.url)
    assert mirror.fetched[5:] == [f"/{facts()['commit']}/{QUERIES}"]


def test_a_file_with_another_hash_is_not_kept_and_a_missing_one_can_be_resumed(toolbias, mirror, copy, tmp_path):
    (copy / CLUSTERS).write_text((copy / CLUSTERS).read_text() + " ")
    result = toolbias("reproduce", "--mirror", mirror.url)
    assert (result.code, result.err.count("\n"), "SHA-256" in result.err) == (2, 1, True)
    assert not list((tmp_path / "cache").rglob("duplicate_api_clusters.json"))

    (copy / CLUSTERS).unlink()
    result = toolbias("reproduce", "--mirror", mirror.url)
    assert (result.code, "404" in result.err) == (3, True)
