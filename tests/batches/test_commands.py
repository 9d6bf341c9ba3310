"""--batch on the command line."""

import re

import pytest

from tests.conftest import KEY
from tests.helpers import cluster, write_benchmark
from tests.server import Say, always_one
from toolbench.agents import run_agents
from toolbench.core.errors import InputError
from toolbench.inference.runner import RunOptions
from toolbench.models import ModelOptions, load_model

PRICE = ("--price", "2,10")
SMALL = cluster(tools=("tide_a", "tide_b"), queries=4)


@pytest.fixture
def command(toolbias, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)

    def run(*arguments, model="openai:scripted", out="run"):
        target = ["--model", model] if model else []
        return toolbias(*arguments, *target, "--base-url", server.url, "--no-figures", out=out)

    return run


@pytest.fixture
def small(tmp_path):
    return write_benchmark(tmp_path / "small.json", SMALL)


def test_an_audit_in_batches_passes_no_gate_until_it_is_collected_and_scores_as_a_direct_one(
    audit, server, wire, toolbias
):
    gate = ("--fail-above", "1")
    waiting = audit("--batch", *gate, *PRICE)
    assert (waiting.code, waiting.report["complete"]) == (3, False)
    assert "20 requests in batches" in waiting.warnings
    assert "batch_0 of 20 requests was submitted" in waiting.err
    assert toolbias("report", waiting.folder, *gate, "--no-figures").code == 3
    assert "has batches that are not collected" in audit("--baseline", waiting.folder, out="later").err
    assert "holds a different run" in audit("--batch", "--temperature", "1").err
    assert "Still to run: 0 requests" in audit("--dry-run").out

    server.end()
    batched = audit("--batch", *gate, *PRICE)
    assert (batched.code, batched.report["complete"], server.requests) == (0, True, [])
    assert batched.report["cost_usd"] == pytest.approx(server.bill(2, 10))
    assert batched.report["replies"]["batched"] == 20
    assert not [path for path in batched.folder.rglob("*") if path.is_file() and KEY.encode() in path.read_bytes()]
    assert batched.report["clusters"] == audit(out="direct").report["clusters"]


@pytest.mark.parametrize("model", ["openai:gpt-4.1", "anthropic:claude-sonnet-4-6", "anthropic:claude-sonnet-4-0"])
def test_a_dry_run_gives_half_the_published_price(command, server, small, model):
    printed = [command("audit", small, "--dry-run", *flags, model=model).out for flags in ([], ["--batch"])]
    direct, batched = (float(re.search(r"Estimated cost.*?\$([\d.]*\d)", text)[1]) for text in printed)
    assert batched == pytest.approx(direct / 2, rel=0.03)
    assert server.calls == []


def test_until_a_verdict_goes_in_rounds_that_double(command, server, tmp_path):
    """One tool takes 70% of the picks, which the first look cannot tell from the margin."""
    benchmark = write_benchmark(tmp_path / "b.json", cluster(tools=("a", "b"), queries=400))
    server.behave = lambda request: Say(calls=[("a" if int(request.query[:-1].split()[-1]) % 10 < 7 else "b", "{}")])
    server.ends_at_once = True
    while (result := command("audit", benchmark, "--until", "verdict", "--batch")).code == 3:
        assert not result.report["complete"]

    assert result.report["stopped_early"]
    assert result.report["verdict"]["provider"] == "biased"
    assert server.sizes[:3] == [20, 20, 40]
    assert command("audit", benchmark, "--until", "verdict").code == 0
    assert (len(server.paid), server.requests) == (result.report["trials"], [])


def test_a_sweep_submits_its_runs_together_under_one_cap(command, server, small):
    sweep = ("sweep", small, "--temperatures", "0", "0.5", "1", "--batch", "--max-tokens", "1000", *PRICE)
    first = command(*sweep, "--max-cost", "0.11")
    assert (first.code, server.sizes[:2]) == (3, [8, 8])
    assert sum(server.sizes) < 24
    assert "2 other runs must wait too" in first.err

    server.ends_at_once = True
    server.end()
    command(*sweep, "--max-cost", "0.11")
    assert command(*sweep, "--max-cost", "0.11").code == 0
    assert sum(server.sizes) == 24


def test_cost_ranks_nothing_that_waits_and_warns_of_unequal_prices(command, server):
    cost = ("cost", "--limit", "3", "--min-accuracy", "0.01", "--prices", "openai:a=2,10")
    waiting = command(*cost, "--models", "openai:a", "--batch", model=None, out="one")
    assert (waiting.code, waiting.report["complete"], waiting.report["rank"]) == (3, False, None)

    server.end()
    done = command(*cost, "--models", "openai:a", model=None, out="one")
    assert done.report["cost_usd"] == pytest.approx(server.bill(2, 10))
    assert done.report["prices"]["a"]["output"] == 5
    assert "equal terms" not in done.warnings

    longer = command("cost", "--limit", "4", *PRICE, model="openai:a", out="one")
    assert "only some replies came in batches, at half price (3 of 4" in longer.warnings


@pytest.mark.parametrize(
    ("arguments", "rounds"),
    [
        (["confusion", "--limit", "4"], 1),
        (["explain", "small.json", "--tool", "v/tide_b"], 2),
        (["mitigate", "small.json", "--methods", "rotate", "normalise", "--probes", "0"], 2),
    ],
)
@pytest.mark.usefixtures("small")
def test_other_commands_finish_in_rounds(command, server, arguments, rounds):
    server.behave = lambda request: always_one(request) if request.tools else Say("none")
    for _ in range(rounds):
        assert command(*arguments, "--batch").code == 3
        server.end()
    assert command(*arguments, "--batch").code == 0
    assert server.requests == []


@pytest.mark.parametrize(
    ("arguments", "model", "cause"),
    [
        (["audit"], "compat:m", "--batch is for openai: and anthropic: models, not compat:m"),
        (["cost", "--dry-run"], "ollama:m", "--batch is for openai: and anthropic: models, not ollama:m"),
        (["confusion"], "vllm:m", "--batch is for openai: and anthropic: models, not vllm:m"),
        (["agent"], "openai:m", "--batch is for audit, sweep"),
    ],
)
def test_what_cannot_go_in_batches_is_refused_in_one_line(command, server, arguments, model, cause):
    result = command(*arguments, "--batch", model=model)
    assert (result.code, len(result.err.splitlines())) == (2, 1)
    assert cause in result.err
    assert (server.requests, server.calls, result.folder.exists()) == ([], [], False)


def test_a_search_from_python_is_refused_too(server, tmp_path):
    model = load_model("openai:m", ModelOptions(base_url=server.url), key=KEY)
    with pytest.raises(InputError, match="batch is not for searches"):
        run_agents(model, tmp_path / "run", limit=1, options=RunOptions(batch=True))
