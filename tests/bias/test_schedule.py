"""The order of work in a run that may stop early."""

from collections import Counter
from itertools import chain

import pytest

from tests.helpers import cluster
from toolbench.bias import Design
from toolbench.bias.clusters import parse_benchmark
from toolbench.bias.schedule import SERVED


@pytest.mark.parametrize("ordering", ["alternating", "cycle", "balanced"])
@pytest.mark.parametrize("queries", [1, 7, 13, 30])
def test_every_look_is_balanced_and_no_query_is_repeated_until_all_are_asked(ordering, queries):
    sizes = {"two": 2, "four": 4, "five": 5}
    clusters = [cluster(name, [f"{name}{n}" for n in range(size)], queries) for name, size in sizes.items()]
    design = Design(parse_benchmark({"clusters": clusters}, ""), ordering=ordering)
    looks = [cases for _, cases in design.schedule().looks(SERVED)]

    assert sorted(case.key for case in looks[-1]) == sorted(case.key for case in chain(*design.rounds()))
    for name, size in sizes.items():
        asked = [case.query_id for case in looks[-1] if case.group == name]
        assert len(set(asked[:queries])) == queries

        for cases in looks:
            places = Counter(
                pair for case in cases if case.group == name for pair in enumerate(tool.id for tool in case.tools)
            )
            assert (len(places), len(set(places.values()))) == (size**2, 1)
