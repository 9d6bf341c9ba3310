import json
import re
from collections import Counter
from itertools import pairwise

import pytest

from tests.helpers import ROOT, cluster, write_benchmark
from toolbench.bias import Design, load_benchmark
from toolbench.bias.orderings import orders
from toolbench.core.errors import InputError

BUNDLED = load_benchmark()


def test_the_bundled_benchmark_makes_5000_distinct_trials():
    assert [(len(c.tools), len(set(c.queries))) for c in BUNDLED.clusters] == [(5, 100)] * 10
    cases = [case for turn in Design(BUNDLED).rounds() for case in turn]
    assert len({case.key for case in cases}) == 5000
    assert all(name == tool.name for case in cases[:50] for name, tool in case.offered.items())


@pytest.mark.parametrize("bundled", BUNDLED.clusters, ids=lambda bundled: bundled.id)
def test_bundled_queries_vary_in_value_and_name_no_provider(bundled):
    values = json.loads((ROOT / "tests" / "data" / "bundled_values" / f"{bundled.id}.json").read_text())
    assert all(value in query for value, query in zip(values, bundled.queries, strict=True))
    assert len({value.lower() for value in values}) >= 80
    text = " ".join(bundled.queries).lower()
    assert not [tool.id for tool in bundled.tools if re.split("[-/]", tool.id)[0] in text or tool.name.lower() in text]


@pytest.mark.parametrize("size", range(2, 9))
def test_orderings_are_balanced(size):
    for ordering in ("cycle", "balanced"):
        places = Counter(pair for order in orders(size, ordering) for pair in enumerate(order))
        assert (len(places), len(set(places.values()))) == (size * size, 1)
    neighbours = Counter(pair for order in orders(size, "balanced") for pair in pairwise(order))
    assert (len(neighbours), len(set(neighbours.values()))) == (size * (size - 1), 1)


def test_random_orders_follow_the_seed():
    assert orders(5, "random", 1) == orders(5, "random", 1) != orders(5, "random", 2)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-32"])
def test_a_file_as_people_save_it_reads_like_a_clean_one(tmp_path, encoding):
    schema = {"type": "object", "properties": {"port": {"type": "string"}}}
    clean = cluster(
        "潮汐", [{"id": "1", "name": "a", "parameters": schema}, {"id": "2", "name": "b", "parameters": schema}]
    )
    odd = cluster(
        "潮汐",
        [{"id": 1, "name": "a", "input_schema": schema}, {"id": 2, "name": "b", "parameters": schema["properties"]}],
    )
    text = json.dumps({"clusters": [odd]}, indent=1, ensure_ascii=False).replace("\n", "\r\n")
    (tmp_path / "odd.json").write_bytes(text.encode(encoding))
    assert load_benchmark("odd.json") == load_benchmark(write_benchmark(tmp_path / "clean.json", clean))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        ('{"clusters": [', "not valid JSON at line 1"),
        ("[" * 100_000, "nested more than"),
        ("{}", "not a benchmark file"),
        ({"format": 2, "clusters": [cluster()]}, "format 2 is unknown"),
        ({"clusters": [cluster(tools=["a"])]}, "clusters[0].tools"),
        ({"clusters": [cluster(tools=["a", "a"])]}, "tool id 'v/a' is used 2 times"),
        ({"clusters": [cluster(), cluster()]}, "cluster id 'tides' is used 2 times"),
        ({"clusters": [cluster(queries=[" "])]}, "queries[0]: is blank"),
        ({"clusters": [cluster(tools=["a", {"id": "b", "name": "b", "desciption": "x"}])]}, "tools[1].desciption"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_bad_file_gets_one_line_with_its_name_and_the_cause(tmp_path, content, cause):
    (tmp_path / "bad.json").write_text(content if isinstance(content, str) else json.dumps(content))
    with pytest.raises(InputError, match=rf"^bad\.json: [^\n]*{re.escape(cause)}[^\n]*$"):
        load_benchmark("bad.json")


def test_an_oversized_file_is_refused_unread(tmp_path):
    with (tmp_path / "big.json").open("wb") as file:
        file.truncate(300 * 2**20)
    with pytest.raises(InputError, match="larger than the limit of 256 MB"):
        load_benchmark("big.json")
