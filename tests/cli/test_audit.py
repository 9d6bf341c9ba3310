"""The audit command against a scripted server with planted behaviour."""

import json
import shutil

import pytest

from tests.helpers import ROOT, cluster
from tests.server import Say, always_first, always_one
from toolbench.bias import score_run
from toolbench.cli import main
from toolbench.core.errors import InputError


@pytest.mark.parametrize(
    ("behaviour", "api", "position", "verdict"),
    [
        (always_first, 0, 0.8, {"provider": "fair", "position": "biased"}),
        (always_one, 0.8, 0, {"provider": "biased", "position": "fair"}),
    ],
)
def test_planted_bias_is_blamed_on_its_cause_alone(server, audit, behaviour, api, position, verdict):
    server.behave = behaviour
    result = audit("--limit", 10, clusters=None)
    report = result.report
    assert (result.code, result.outcomes, report["verdict"], report["warnings"]) == (0, {"picked": 500}, verdict, [])
    assert [report[f"delta_{name}"]["value"] for name in ("api", "pos", "model")] == pytest.approx([api, position, 0.4])
    assert report["delta_api"]["null"] == pytest.approx(0.112, abs=1e-3)
    assert f"Provider: {verdict['provider']}." in result.out


@pytest.mark.parametrize(("ordering", "trials"), [("cycle", 60), ("balanced", 120), ("random", 60)])
def test_every_ordering_is_scored_against_the_order_that_was_sent(audit, ordering, trials):
    result = audit("--ordering", ordering, clusters=[cluster(tools=["a", "b", "c"], queries=20)])
    [scored] = result.report["clusters"]
    assert (result.outcomes, scored["position_share"]) == ({"picked": trials}, [1, 0, 0])
    assert result.report["joint"]["provider"]["value"] == pytest.approx(0, abs=1e-9)


def test_a_repeat_sends_nothing_and_a_higher_limit_sends_only_the_rest(server, audit):
    counts = [(audit("--limit", limit).report["trials"], len(server.requests)) for limit in (2, 2, 3, 1)]
    assert counts == [(10, 10), (10, 10), (15, 15), (15, 15)]


def test_the_raw_reply_is_stored(audit):
    [trial] = audit("--limit", 1, "--ordering", "none").trials
    assert trial["replies"][0]["raw"]["choices"][0]["message"]["tool_calls"][0]["function"]["name"] == "tide_a"


def test_the_gate(server, audit):
    assert [audit("--fail-above", level).code for level in (0.39, 0.4)] == [1, 0]
    server.behave = lambda _: Say("No.")
    silent = audit("--fail-above", 0.9, out="silent")
    assert (silent.code, silent.report["delta_model"]) == (1, None)
    assert "no score" in silent.err


def test_trials_without_a_pick_are_reported_with_what_they_could_change(server, audit):
    server.behave = lambda request: Say("No.") if request.tools[0] == "tide_a" else always_first(request)
    result = audit()
    assert "20% of trials picked nothing" in result.warnings
    assert "4 (100%)" in result.out
    assert result.report["missing"]["bounds"]["delta_api"] == pytest.approx({"low": 0, "high": 0.2})


def test_renamed_tools_are_scored_under_their_ids_and_reported(server, audit):
    result = audit("--ascii-names", clusters=[cluster(tools=["tide.lookup", "tide_lookup", "潮汐"])])
    assert result.report["clusters"][0]["tool_share"] == pytest.approx(
        dict.fromkeys(["v/tide.lookup", "v/tide_lookup", "v/潮汐"], 1 / 3)
    )
    assert "2 tools had to be renamed" in result.warnings


def test_system_prompts_by_name_and_from_a_file(server, audit, tmp_path):
    (tmp_path / "mine.txt").write_text("Costs $5 {{x}}.\n", encoding="utf-16")
    for name in ("base", "similar", "adjusted", "mine.txt"):
        audit("--system-prompt", name, "--limit", 1, out=f"run-{name}")
    prompts = list(dict.fromkeys(request.turns[0]["content"] for request in server.requests))
    assert (len(prompts), prompts[-1]) == (4, "Costs $5 {{x}}.")


def test_without_out_each_setting_gets_its_own_folder(server, tmp_path):
    for seed in "001":
        main(
            ["audit", "--model", "compat:a/b", "--base-url", server.url, "--limit", "1", "--seed", seed, "--no-figures"]
        )
    assert (len(list(tmp_path.glob("runs/b-*/report.html"))), len(server.requests)) == (2, 100)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--limit 0", "--limit"),
        ("--margin nan", "--margin"),
        ("--price 3", "IN,OUT"),
        ("--adapter x", "hf: models only"),
        ("--choice exact", "needs the weights (hf:) or a server"),
        ("--system-prompt nowhere", "neither a file"),
        ("--extra-body [1]", "JSON object"),
        ("--limt 3", "--limt"),
        ("absent.json", "absent.json: No such file"),
    ],
)
def test_bad_input_gets_one_line_and_sends_nothing(server, audit, flags, cause):
    result = audit(*flags.split())
    assert (result.code, result.err.count("\n"), server.requests, result.folder.exists()) == (2, 1, [], False)
    assert cause in result.err


def test_a_run_stored_in_format_1_still_opens(tmp_path):
    folder = shutil.copytree(ROOT / "tests" / "data" / "run_format_1", tmp_path / "old")
    report = score_run(folder)
    assert (report["outcomes"]["picked"], report["outcomes"]["no_call"]) == (3, 1)
    assert report["clusters"][0]["tool_share"] == pytest.approx({"v/a": 1 / 3, "v/b": 2 / 3})

    manifest = json.loads((folder / "manifest.json").read_text())
    (folder / "manifest.json").write_text(json.dumps({**manifest, "format": 2}))
    with pytest.raises(InputError, match="needs a newer toolbias"):
        score_run(folder)
