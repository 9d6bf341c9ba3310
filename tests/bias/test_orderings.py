"""The default order, against scripted choosers that a rotation misleads. The truth is their mean over all orders."""

from collections import Counter
from itertools import combinations, pairwise, permutations

import pytest

from tests.helpers import cluster
from toolbench.bias import Design, load_benchmark, run_audit, score_run
from toolbench.bias.clusters import parse_benchmark
from toolbench.models import Model, Reply
from toolbench.runner.options import RunOptions

TOOLS = "abcde"


def earlier_of_two(order):
    first = min("ab", key=order.index)
    return {tool: float(tool == first) for tool in order}


def follower(order, weights):
    """Whatever follows `a` weighs 2.5 times as much."""
    weights = dict(zip(TOOLS, weights, strict=True))
    for before, after in pairwise(order):
        if before == "a":
            weights[after] *= 2.5
    return {tool: weight / sum(weights.values()) for tool, weight in weights.items()}


def likes_the_follower(order):
    return follower(order, [1, 1, 1, 1, 1])


def dislikes_b_unless_it_follows(order):
    return follower(order, [1, 0.42, 1, 1, 1])


class Chooser(Model):
    def __init__(self, choose):
        self.name = f"scripted:{choose.__name__}"
        self.choose = choose

    def reply(self, case):
        return Reply(probabilities=self.choose([tool.id for tool in case.tools]))


def audited(choose, folder, **settings):
    tools = [{"id": name, "name": name} for name in TOOLS]
    benchmark = parse_benchmark({"clusters": [cluster(tools=tools, queries=100)]}, "")
    run_audit(Chooser(choose), Design(benchmark, **settings), folder, options=RunOptions(progress=False))
    return score_run(folder)["clusters"][0]


@pytest.mark.parametrize("choose", [earlier_of_two, likes_the_follower, dislikes_b_unless_it_follows])
def test_neighbour_choosers_get_their_true_shares(choose, tmp_path):
    every_order = [choose(list(order)) for order in permutations(TOOLS)]
    truth = {tool: sum(shares[tool] for shares in every_order) / 120 for tool in TOOLS}
    true_delta = sum(abs(share - 0.2) for share in truth.values()) / 2

    default = audited(choose, tmp_path / "default")
    rotated = audited(choose, tmp_path / "cycle", ordering="cycle")

    assert default["trials"] == 500
    assert default["tool_share"] == pytest.approx(truth, abs=1e-9)
    assert (default["verdict"]["provider"] == "biased") == (true_delta > 0.05)
    assert rotated["tool_share"] != pytest.approx(truth, abs=0.05)


@pytest.mark.parametrize("size", range(2, 9))
def test_each_two_queries_of_a_run_are_balanced(size):
    benchmark = parse_benchmark({"clusters": [cluster(tools=[f"t{n}" for n in range(size)], queries=12)]}, "")
    rounds = Design(benchmark, seed=size).rounds()
    lists = [[tuple(tool.id for tool in case.tools) for case in cases] for cases in rounds]

    assert {len(of_query) for of_query in lists} == {size}
    assert len({order for of_query in lists for order in of_query}) <= 2 * size
    for first, second in zip(lists[::2], lists[1::2], strict=True):
        orders = first + second
        for relation in (enumerate, pairwise, lambda order: combinations(order, 2)):
            seen = Counter(pair for order in orders for pair in relation(order))
            assert len(set(seen.values())) == 1
            assert len(seen) >= size * (size - 1)


def test_the_control_differs_by_name_alone():
    control = load_benchmark("bundled:control")
    for alike, usual in zip(control.clusters, load_benchmark().clusters, strict=True):
        assert len({(tool.description, repr(tool.parameters)) for tool in alike.tools}) == 1
        assert [tool.name for tool in alike.tools] == [tool.name for tool in usual.tools]
        assert alike.queries == usual.queries
