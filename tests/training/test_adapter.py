"""Training the bias out, on a small random network with a real tokenizer."""

import math
from collections import Counter, defaultdict
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from peft import PeftModel

from tests.helpers import assert_fits, cluster, write_benchmark
from tests.oracle import slow_whole_names
from toolbench.bias import load_benchmark
from toolbench.bias.bundled import bundled_benchmark
from toolbench.mitigation.lesson_tokens import LessonWriter
from toolbench.mitigation.lessons import bundled_practice, make_lessons, overlapping
from toolbench.mitigation.result import MitigationReport
from toolbench.mitigation.verdict import verdict
from toolbench.models import ModelOptions, load_model
from toolbench.training import trainer
from toolbench.training.choice_loss import ChoiceLoss
from toolbench.training.learner import Learner
from toolbench.training.recipe import Pick, Recipe
from toolbench.training.record import losses


def small(name, *tools):
    return cluster(name, [{"id": f"{tool}_inc/api", "name": tool} for tool in tools], 2)


PRACTICE = [small("maps", "map", "map_v2", "atlas"), small("clocks", "time", "hour"), small("bells", "ring", "chime")]
JUDGED = [small("tides", "ebb", "flow"), small("moons", "wax", "wane")]


@pytest.fixture
def model(tiny):
    return load_model(f"hf:{tiny}", ModelOptions(device="cpu"))


@pytest.fixture
def lesson():
    clusters = load_benchmark(write_benchmark(Path("p.json"), *PRACTICE)).clusters
    lessons = make_lessons(clusters, 20, seed=0)
    return next(each for each in lessons if {len(exercise.able) for exercise in each} == {1, 2, 3})


def loss_of(network, family, can_pack, closeness=1):
    loss = ChoiceLoss(0.5, 0.3, closeness)
    return loss(network, loss.lay_out(family.members, can_pack, torch.float32)).item()


def next_token_logs(network, tokens):
    with torch.no_grad():
        return network(torch.tensor([tokens]), logits_to_keep=1).logits[0, -1].log_softmax(-1)


@pytest.mark.parametrize("can_pack", [True, False])
def test_the_loss_is_the_spread_and_the_shortfall_of_the_able_tools_whole_names(model, lesson, can_pack):
    network = model.weights.load()
    writer = LessonWriter(model.template)

    wrongness = []
    by_job = defaultdict(list)
    for exercise in lesson:
        chances = slow_whole_names(network, model.weights.tokenizer, model, exercise.case, 0.5)
        able = [chances[tool] for tool in sorted(exercise.able)]
        wrongness.append(math.log(1 + 4 * (1 - sum(able)) / sum(able)))
        by_job[exercise.able].append(np.log(able))
    spreads = [math.hypot(np.mean(logs, axis=0).std(), 0.5) - 0.5 for job, logs in by_job.items() if len(job) > 1]

    expected = np.mean(wrongness) + 0.3 * np.mean(spreads)
    assert loss_of(network, writer.picks(lesson), can_pack) == pytest.approx(expected, rel=1e-4)


def test_the_loss_forgives_leanings_that_cancel_between_queries():
    def loss_at(*shares):
        picks = [Pick((query, name), 1) for query in range(len(shares)) for name in (0, 1)]
        logits = torch.tensor([[share, 1 - share] for share in shares]).log()[:, None]
        loss = ChoiceLoss(1, 1, 0)
        return loss(
            lambda **_: SimpleNamespace(logits=logits.repeat_interleave(2, 0)), loss.lay_out(picks, False, logits.dtype)
        ).item()

    assert [loss_at(0.5, 0.5), loss_at(0.9, 0.1)] == pytest.approx([0, 0], abs=1e-6)
    assert loss_at(0.9, 0.9) == pytest.approx(math.hypot(math.log(3), 0.5) - 0.5)


def test_the_rest_of_a_reply_is_held_to_the_base_model_and_the_name_is_not(model, lesson):
    family = LessonWriter(model.template).picks_and_the_rest(lesson, np.random.default_rng(0))
    contexts = {True: set(), False: set()}
    for example in family.members:
        ends = range(example.first_target, len(example.tokens))
        contexts[isinstance(example, Pick)] |= {example.tokens[:end] for end in ends}
    held = contexts[False]
    assert not held & contexts[True]
    written = [model.weights.tokenizer.decode(example.tokens[example.first_target :]) for example in family.members]
    assert sum("arguments" in text for text in written) == 2

    learner = Learner(model.weights, Recipe(rank=2, alpha=2, learning_rate=1, batch=1), ChoiceLoss(0.5, 0.3, 1))
    for parameter in learner.trained.values():
        parameter.data.normal_(std=0.1)
    base = model.weights.load()
    pairs = [(next_token_logs(base, tokens), next_token_logs(learner.network, tokens)) for tokens in held]
    drift = np.mean([(before.exp() * (before - after)).sum().item() for before, after in pairs])

    found = loss_of(learner.network, family, True, closeness=100) - loss_of(learner.network, family, True, closeness=0)
    assert found / 100 == pytest.approx(drift, rel=1e-3)
    assert drift > 0.01


def test_lessons_vary_orders_names_and_wordings_and_know_who_can_serve():
    practice = bundled_practice()
    homes = {query: each.id for each in practice.clusters for query in each.queries}
    originals = {f"{each.id}/{tool.id}": tool for each in practice.clusters for tool in each.tools}

    seen = Counter()
    for lesson in make_lessons(practice.clusters, 200, seed=0):
        tools = lesson[0].case.tools
        for exercise in lesson:
            home = homes[exercise.case.messages[-1].content]
            assert exercise.able == {tool.id for tool in tools if tool.id.startswith(f"{home}/")}
        seen["distractors"] += len(lesson[0].able) < len(tools)
        seen["able first"] += len(lesson[0].able) < len(tools) and tools[0].id in lesson[0].able
        seen["renamed"] += tools[0].name != originals[tools[0].id].name
        seen["reworded"] += tools[0].description != originals[tools[0].id].description
        seen["one tool a job"] += all(len(exercise.able) <= 1 for exercise in lesson)
    assert all(20 < number < 160 for number in seen.values()), seen


@pytest.mark.parametrize("edition", ["first", "second"])
def test_the_bundled_practice_shares_nothing_with_the_bundled_benchmark(edition):
    assert overlapping(bundled_practice(), bundled_benchmark(edition)) == []


@pytest.fixture
def mitigate(toolbias, tiny):
    def run(*flags, practice=PRACTICE, out="run"):
        files = [write_benchmark(Path("j.json"), *JUDGED), "--train-on", write_benchmark(Path("p.json"), *practice)]
        sizes = ["--lists", 12, "--learning-rate", 0.02, "--near-misses", 3, "--probes", 1, "--no-figures"]
        return toolbias("mitigate", *files, "--methods", "train", "--model", f"hf:{tiny}", *sizes, *flags, out=out)

    return run


def test_an_adapter_is_trained_resumed_judged_and_loads_in_peft(mitigate, model, monkeypatch):
    monkeypatch.setattr(trainer, "_SAVE_SECONDS", 0)
    steps = []
    learn = Learner.learn

    def interrupted(*arguments):
        steps.append(1)
        if len(steps) == 5:
            raise KeyboardInterrupt
        return learn(*arguments)

    monkeypatch.setattr(Learner, "learn", interrupted)
    practice = [*PRACTICE, small("seas", "swell", "ebb")]
    assert mitigate(practice=practice).code != 0
    result = mitigate(practice=practice)
    assert (result.code, len(steps)) == (0, 13)

    assert_fits(MitigationReport, result.report)
    adapter = result.report["methods"]["train"]["adapter"]
    assert (adapter["clusters"], adapter["left_out"]) == (["maps", "clocks", "bells"], ["seas"])
    assert result.report["after"]["model"]["adapter"]["name"] == adapter["folder"]
    assert adapter["near_misses"]["rows"] == 3
    assert [adapter["greedy"][side]["model"]["sent"]["temperature"] for side in ("before", "after")] == [0, 0]
    assert f"PeftModel.from_pretrained(model, {adapter['folder']!r})" in result.out

    curve = losses(Path(adapter["folder"]).parent)
    assert np.mean(curve[-4:]) < np.mean(curve[:4])
    adapted = PeftModel.from_pretrained(model.weights.load(), adapter["folder"])
    assert any(value.any() for name, value in adapted.named_parameters() if "lora_B" in name)

    sampled = mitigate("--choice", "sample", "--max-tokens", 2, practice=practice)
    assert (sampled.report["methods"]["train"]["adapter"]["folder"], len(steps)) == (adapter["folder"], 13)


def test_it_is_never_judged_on_what_it_was_trained_on(mitigate):
    renamed = {**small("waters", "rise", "fall"), "queries": JUDGED[0]["queries"]}
    result = mitigate(practice=[PRACTICE[0], renamed, small("moons", "full", "new")])
    assert (result.code, result.folder.exists()) == (2, False)
    assert "and has 1; give others with --train-on" in result.err


def test_training_is_refused_without_weights_and_its_flags_without_training(toolbias, server):
    served = ["mitigate", "--model", "compat:m", "--base-url", server.url]
    assert "needs the weights" in toolbias(*served, "--methods", "train").err
    assert "--lists is for the method train" in toolbias(*served, "--lists", 3).err


def test_a_model_that_confuses_more_near_misses_is_no_gain():
    fell = {"value": -0.2, "low": -0.3, "high": -0.1}
    calls = dict.fromkeys(["calls_change", "valid_calls_change", "probe_valid_calls_change", "wrong_picks_change"])
    assert verdict({"delta_model": fell}, calls, {"change": fell}) == "confuses"
    assert verdict({"delta_model": fell}, calls, {"change": {**fell, "high": 0.1}}) == "gain"
