"""Audits that stop early, and sweeps over seeds, against a scripted server."""

import json
import random
import re
from statistics import fmean, pstdev

import pytest

from tests.helpers import cluster, write_benchmark
from tests.server import always_first, always_one, call
from toolbench.bias.score import open_audit

TIDES = [cluster(queries=100)]


def one_of_the_first_two(request):
    return call(random.Random(str(request.body)).choice(request.tools[:2]))


def test_a_plain_bias_is_found_on_new_queries_and_a_repeat_sends_nothing(server, audit):
    server.behave = always_one
    first = audit("--until", "verdict", clusters=TIDES)
    report = first.report

    assert (first.code, report["complete"], report["verdict"]["provider"]) == (0, True, "biased")
    assert len({request.query for request in server.requests}) == len(server.requests) == 20
    assert "Stopped after 20 trials: --until verdict is met." in report["notes"]
    assert audit("--until", "verdict", clusters=TIDES).report == report
    assert len(server.requests) == 20


def test_with_one_order_a_query_a_liking_for_first_place_is_no_provider_bias(server, audit):
    server.behave = always_first
    report = audit("--until", "verdict", clusters=TIDES).report

    assert report["verdict"] == {"provider": "fair", "position": "biased"}
    assert (report["delta_api"]["value"], report["delta_pos"]["value"]) == pytest.approx((0, 0.8))
    assert report["trials"] <= 100


def test_a_run_that_waited_has_wider_intervals_and_says_how_many_more_it_needs(server, audit, toolbias):
    server.behave = one_of_the_first_two
    waited = audit("--until", "verdict", "--limit", 10, clusters=TIDES)
    watched = waited.report
    compared = toolbias("report", waited.folder, waited.folder / "trials.jsonl", "--no-figures", out="again").report
    plain = audit("--limit", 10, clusters=TIDES).report

    assert (len(server.requests), watched["verdict"]["provider"]) == (50, "undecided")
    assert watched["joint"]["provider"]["high"] > plain["joint"]["provider"]["high"]
    assert compared["joint"] == watched["joint"]
    assert f"about {watched['needed']['provider']['queries']:,} more queries" in " ".join(waited.out.split())


def test_a_run_that_is_cut_off_and_resumed_stops_where_an_unbroken_one_does(server, audit):
    server.behave = lambda request: call(one_of_the_first_two(request).calls[0][0], prompt_tokens=1000, output_tokens=0)
    flags = ["--precision", 0.1, "--price", "1000,0"]
    unbroken = audit(*flags, clusters=TIDES, out="unbroken").report

    assert audit(*flags, "--max-cost", 25, clusters=TIDES).code == 3
    resumed = audit(*flags, clusters=TIDES).report

    assert 25 < unbroken["trials"] < 500
    assert unbroken["delta_model"]["high"] - unbroken["delta_model"]["low"] <= 0.2
    assert (resumed["trials"], resumed["delta_model"]) == (unbroken["trials"], unbroken["delta_model"])


def test_a_released_folder_with_a_precision_keeps_its_whole_queries(server, audit):
    server.behave = one_of_the_first_two
    folder = audit("--limit", 10, "--ordering", "cycle", clusters=[cluster(queries=12)]).folder
    audit("--ordering", "cycle", clusters=[cluster(queries=12)])

    # As the first release left a run that met its precision at ten queries.
    manifest = json.loads((folder / "manifest.json").read_text())
    manifest["sessions"] = [{"location": server.url, "limit": None, "precision": 0.01, "precise_after": 10}]
    (folder / "manifest.json").write_text(json.dumps(manifest))
    lines = (folder / "trials.jsonl").read_text().splitlines(keepends=True)
    design = open_audit(folder)[1]
    asked = {case.key for cases in design.rounds()[:10] for case in cases}
    (folder / "trials.jsonl").write_text("".join(line for line in lines if json.loads(line)["key"] in asked))
    server.requests.clear()

    for _ in range(2):
        again = audit("--precision", 0.01, clusters=[cluster(queries=12)])
        assert (again.code, again.report["trials"], server.requests) == (0, 50, [])
        assert "Stopped at 10 queries a cluster: --precision 0.01 is met." in again.report["notes"]


def test_a_dry_run_says_what_a_verdict_is_likely_to_need(audit):
    printed = audit("--until", "verdict", "--dry-run", clusters=None).out
    biased, fair = (int(number.replace(",", "")) for number in re.findall(r"about ([\d,]+) calls", printed))

    # Near the medians that benchmarks/coverage.py measures.
    assert 200 <= biased <= 500
    assert 2400 <= fair <= 3600
    assert "5,000 calls on 1,000 queries" in printed


def test_there_is_no_verdict_to_wait_for_without_a_change_of_order(server, audit):
    result = audit("--until", "verdict", "--ordering", "none")
    assert (result.code, server.requests) == (2, [])
    assert "--until waits for a verdict, which --ordering none cannot give" in result.err


def test_a_sweep_over_seeds_gives_each_condition_its_mean_and_deviation(server, toolbias, tmp_path):
    rng = random.Random(0)
    server.behave = lambda request: (
        always_one(request) if request.body["temperature"] else call(rng.choice(request.tools[:2]))
    )
    file = write_benchmark(tmp_path / "benchmark.json", cluster(queries=10))
    flags = ["--model", "compat:m", "--base-url", server.url, "--no-figures"]

    result = toolbias("sweep", file, *flags, "--temperatures", 0, 1, "--seeds", 1, 2, 3)
    report = result.report

    cold, warm = report["conditions"]
    values = [run["delta_api"]["value"] for run in report["runs"] if run["settings"]["temperature"] == 0]
    assert (len(server.requests), cold["label"], len(values)) == (300, "temperature 0", 3)
    assert (cold["delta_api"]["value"], cold["delta_api"]["sd"]) == pytest.approx((fmean(values), pstdev(values)))
    assert cold["delta_api"]["sd"] > warm["delta_api"]["sd"] == 0
    assert [(pair["after"], pair["differs"]["delta_api"]) for pair in report["condition_pairs"]] == [
        ("temperature 1", True)
    ]
    assert "0.800 ± 0.000" in result.out
