import csv
import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.helpers import shared, write
from toolbench.bias.queries.sieve import ProviderNames, Sieve
from toolbench.bias.queries.writing import read_list
from toolbench.catalogue.cluster_file import read_clusters
from toolbench.core.errors import InputError
from toolbench.core.types import Reply
from toolbench.formats.query_list import read_queries
from toolbench.formats.study_files import CLUSTERS, QUERIES
from toolbench.formats.tools.endpoint import Endpoint

A, B = "Tides in Brest, today?", "=1+1"
GROUPED = [("tides", A), ("tides", B)]


@pytest.mark.parametrize(
    ("name", "content", "rows"),
    [
        ("q.txt", f"{A}\r\n\r\n  {B}\n", None),
        ("q.csv", f"Query\n{A}\n{B}\n", None),
        ("q.csv", f'"{A}"\n{B}\n', None),
        ("q.csv", f'My queries\n\nid,Query,Group\n1,"{A}",tides\n,,\n2,{B},tides\n', GROUPED),
        ("q.csv", f"sep=;\ngroup;query\ntides;{A}\ntides;{B}\n", GROUPED),
        ("q.tsv", f"cluster\tprompt\ntides\t{A}\ntides\t{B}\n", GROUPED),
        ("q.json", [A, B], None),
        ("q.json", {"queries": [A, B]}, None),
        ("q.json", {"tides": [A, B]}, GROUPED),
        ("q.json", [{"cluster_id": "tides", "queries": [A, B]}], GROUPED),
        ("q.jsonl", "\n".join(json.dumps({"group": "tides", "query": query}) for query in (A, B)), GROUPED),
    ],
)
def test_every_form_of_a_query_file(name, content, rows):
    assert read_queries(write(name, content)) == (rows or [(None, A), (None, B)])


@given(st.lists(st.text('a,;"\n\t é', min_size=1).map(lambda text: f"x{text}x"), min_size=1), st.sampled_from(",;\t"))
def test_what_the_csv_module_writes_reads_back(queries, delimiter):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows([("query", "group"), *((query, "g") for query in queries)])
    assert read_queries(write("q.csv", text.getvalue())) == [("g", query) for query in queries]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("q.csv", f"tides,{B}\n", "needs a header row"),
        ("q.csv", f"group,query\ntides,{A}\n", "row 2 has more cells"),
        ("q.csv", "Phrases\nHello there\n", "needs a header row"),
        ("q.csv", "group,query\ntides,\n", "row 2 has no query"),
        ("q.csv", 'query\n"open\nnext\n', "not valid CSV"),
        ("q.csv", "query\n", "holds no queries"),
        ("q.json", [{"id": 1}], "each query should be text"),
    ],
)
def test_an_unclear_query_file_is_refused(name, content, cause):
    with pytest.raises(InputError, match=f"^{name}: .*{cause}"):
        read_queries(write(name, content))


@pytest.mark.parametrize(
    ("text", "ending"),
    [
        ('Sure!\n1. "One?"\n2) Two "b".\nEnjoy', "done"),
        ('<think>1. no</think>- One?\n- Two "b".\n- Thr', "length"),
        ('```json\n["One?", "Two \\"b\\"."]\n```', "done"),
        ('{"queries": ["One?", "Two \\"b\\".", "Thr', "length"),
    ],
)
def test_a_models_list_gives_its_whole_items(text, ending):
    assert read_list(Reply(text, ending=ending)) == ["One?", 'Two "b".']


def test_the_sieve_drops_near_duplicates_and_brands_but_not_the_jobs_own_words():
    members = [
        Endpoint("Weather", "forecast", "The weather for a city.", {"parameters": {}}),
        Endpoint("skyvane-mcp", "get_outlook", "Outlook from Skyvane.", {"parameters": {}}),
        Endpoint("tools", "nimbex_forecast", "A forecast by Nimbex.", {"parameters": {}}),
    ]
    kept = ["What is the weather forecast for Oslo next week?", "Will it rain in Lima?"]
    sieve = Sieve(members, 10)
    for query in [
        *kept,
        "what is the weather forecast for OSLO next week please",
        "Ask Skyvane's API",
        "nimbex it",
        "Use get_outlook",
    ]:
        sieve.offer(query)
    named = {f"naming a provider ('{name}')": 1 for name in ("Skyvane", "nimbex", "get_outlook")}
    assert (sieve.queries, sieve.rejected) == (kept, {"near duplicates": 1, **named})


def test_none_of_the_studys_queries_or_templates_is_taken_to_name_a_provider():
    copy = shared("biasbusters")
    written = json.loads((copy / QUERIES).read_text())
    templates = json.loads((copy / QUERIES).with_name("templates.json").read_text())
    names = [ProviderNames(group.members) for group in read_clusters(copy / CLUSTERS)]

    found = []
    for own_names, entry in zip(names, written, strict=True):
        found += map(own_names.first_in, entry["queries"] + templates.get(str(entry["cluster_id"]), []))

    assert found == [None] * 1030
    assert names[0].first_in("Ask geokeo where Hull is.") == "geokeo"
