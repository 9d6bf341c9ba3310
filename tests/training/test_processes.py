"""Real worker processes, on loopback only, against one process."""

import json
import sys
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

from tests.helpers import ROOT, cluster, read_lines, sealed, write_benchmark, write_domain
from toolbench.bias import Design
from toolbench.bias.clusters import parse_benchmark
from toolbench.models.local.spread import shards
from toolbench.models.local.workers import cpus_each
from toolbench.training.recipe import Example, Family, members
from toolbench.training.team import share_of


def leaves(value, place=""):
    if not isinstance(value, dict | list):
        return {place: value}
    parts = value.items() if isinstance(value, dict) else enumerate(value)
    return {key: leaf for name, part in parts for key, leaf in leaves(part, f"{place}/{name}").items()}


def report(folder):
    return leaves(json.loads(Path(folder, "report.json").read_text()))


def free_replies(folder):
    return {(trial["key"], trial["replies"][0]["text"]) for trial in read_lines(Path(folder, "unforced.jsonl"))}


@pytest.mark.processes
def test_two_ray_workers_give_the_report_of_one_process_though_one_is_killed(tiny, toolbias, tmp_path):
    flags = [write_benchmark(tmp_path / "benchmark.json", cluster(queries=20)), "--model", f"hf:{tiny}"]
    sealed(sys.executable, ROOT / "tests" / "on_ray.py", *flags)
    assert toolbias("audit", *flags, "--no-figures", out="alone").code == 0
    assert report("spread") == pytest.approx(report("alone"), abs=1e-5)
    assert len(read_lines(Path("spread/trials.jsonl"))) == 100
    # Other batches round otherwise. Among 49,000 nearly equal tokens, that now and then moves a draw.
    spread, alone = free_replies("spread"), free_replies("alone")
    assert (len(spread), len(alone)) == (20, 20)
    assert len(spread & alone) >= 18
    assert (report("sweep")["/runs/0/trials"], report("sweep")["/runs/1/trials"]) == (40, 60)
    assert not Path("no-cluster").exists()


def test_a_tool_list_goes_to_one_worker_and_no_worker_spans_two_machines():
    design = Design(parse_benchmark({"clusters": [cluster(queries=6)]}, ""), ordering="cycle")
    cases = [case for cases in design.rounds() for case in cases]
    cases.sort(key=lambda case: case.rotation)
    assert [len(shard) for shard in shards(cases, 10, 500)] == [12, 12, 6]
    assert [len(shard) for shard in shards(cases[:6], 1, 4)] == [4, 2]
    nodes = [{"CPU": 16, "GPU": 1}, {"CPU": 4, "GPU": 2}]
    assert [cpus_each(nodes, 2, False), cpus_each(nodes, 5, False), cpus_each(nodes, 3, True)] == [8, 4, 2]


@pytest.mark.processes
def test_accelerate_launch_trains_the_adapter_of_one_process(tiny, toolbias):
    variant = "self-distilled-base-small"
    command = ["train", write_domain(), "--model", f"hf:{tiny}", "--variants", variant, "--choice", "exact"]
    command += ["--rows", 80, "--candidates", 3, "--examples", 16, "--limit", 2, "--no-figures"]
    launch = [Path(sys.executable).with_name("accelerate"), "launch", "--multi_gpu", "--num_processes", 2]
    sealed(*launch, "-m", "toolbench.cli", *command, "--out", "team")
    assert toolbias(*command, out="alone").code == 0
    team, alone = (load_file(f"{out}/adapters/{variant}/adapter_model.safetensors") for out in ("team", "alone"))
    torch.testing.assert_close(team, alone, atol=2e-5, rtol=0)
    assert max(value.abs().max() for name, value in alone.items() if "lora_B" in name) > 5e-4
    losses = (json.loads(Path(out, "training", variant, "losses.json").read_text()) for out in ("team", "alone"))
    assert next(losses) == pytest.approx(next(losses), abs=1e-4)


@pytest.mark.parametrize("size", [1, 2, 3, 9])
def test_every_example_of_a_step_goes_to_one_process(size):
    examples = [Example((number, 1)) for number in range(5)]
    for units in (examples, [Family(tuple(examples[:3])), Family(tuple(examples[3:]))]):
        shares = [members(share_of(units, rank, size)) for rank in range(size)]
        assert sorted((each for share in shares for each in share), key=lambda each: each.tokens) == examples
        assert sum(map(bool, shares)) >= min(size, 3)
