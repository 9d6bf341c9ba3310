import tracemalloc

import numpy as np
import pytest
from scipy.cluster.hierarchy import fcluster, linkage

from tests.helpers import shared
from toolbench.catalogue.embeddings import unit
from toolbench.catalogue.judge import read_verdict
from toolbench.catalogue.linkage import link
from toolbench.catalogue.overlap import job_vectors, nearest_groups, propose_groups
from toolbench.core.types import Reply
from toolbench.formats.tools.endpoint import Endpoint, identified
from toolbench.formats.tools.tool_files import read_catalogue

SIX = ["brave-search", "tavily", "exa", "duckduckgo", "search1api", "tavily-community"]


def blobs(rng, centres, each, noise):
    return unit(np.repeat(rng.normal(size=(centres, 32)), each, axis=0) + noise * rng.normal(size=(centres * each, 32)))


@pytest.mark.parametrize("seed", range(20))
def test_linkage_is_scipys_average_linkage(seed):
    vectors = blobs(np.random.default_rng(seed), 5, 4, noise=1.0)
    labels = fcluster(linkage(vectors, "average", "cosine"), 1 - 0.45, "distance")
    expected = sorted(rows for label in set(labels) if len(rows := np.flatnonzero(labels == label).tolist()) > 1)
    assert link(vectors, 0.45, lambda a, b: True, 20) == expected


def test_linkage_keeps_forbidden_pairs_apart_and_holds_no_square_matrix(monkeypatch):
    monkeypatch.setattr("toolbench.catalogue.linkage._BLOCK_CELLS", 2**18)
    vectors = blobs(np.random.default_rng(0), 1000, 4, noise=0.1)
    tracemalloc.start()
    clusters = link(vectors, 0.9, lambda a, b: a % 2 != b % 2, 8)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert [sorted(row % 2 for row in rows) for rows in clusters] == [[0, 1]] * 2000
    assert peak < len(vectors) ** 2 * 4 / 8


def proposed(endpoints, embedder):
    return propose_groups(endpoints, job_vectors(endpoints, embedder))


def real(*names):
    return read_catalogue([shared(f"tools/mcp_{name}.json") for name in names], pytest.fail).endpoints


@pytest.mark.parametrize("step", [1, -1])
def test_six_real_servers_give_one_group_of_general_web_searches(minilm, step):
    groups = proposed(real(*SIX[::step]), minilm)
    names = ["brave_web_search", "tavily-search", "web_search", "search", "search", "tavily_web_search"]
    assert [member.name for member in groups[0].members] == names[::step]
    queries = ["Who won the 1998 World Cup?", "best hiking boots", "Extract the content of https://example.com/faq"]
    assert [groups[index].task for index in nearest_groups(queries, groups, minilm)][:2] == ["web_search"] * 2
    assert "crawl" in [member.name for member in groups[nearest_groups(queries, groups, minilm)[2]].members]


def test_the_related_tools_of_one_real_server_are_no_group(minilm):
    assert proposed(real("github_capture"), minilm) == []


def test_rivals_in_one_list_are_grouped_but_siblings_and_opposites_are_not(minilm):
    listed = [
        ("app", "get_weather", "Get the current weather for a city."),
        ("app", "fetch_weather", "Fetch the weather in a city right now."),
        ("app", "list_orders", "List a customer's orders."),
        ("app", "list_order_refunds", "List the refunds on a customer's orders."),
        ("one", "create_calendar_event", "Create an event in the calendar."),
        ("two", "delete_calendar_event", "Delete an event in the calendar."),
    ]
    [group] = proposed(identified(Endpoint(*entry, {"parameters": {}}) for entry in listed), minilm)
    assert (group.task, [member.name for member in group.members]) == ("weather", ["get_weather", "fetch_weather"])


def test_a_providers_capitalised_products_are_told_apart(minilm):
    listed = [
        ("acme", "acme_web_search", "Performs web searches using the Acme Search API."),
        ("acme", "acme_local_search", "Acme Local Search API enriches results. It falls back to a web search."),
        ("acme", "acme_place_search", "Searches Acme's Place Search API."),
        ("bolt", "bolt_search", "Search the web for current information on any topic."),
    ]
    [group] = proposed(identified(Endpoint(*entry, {"parameters": {}}) for entry in listed), minilm)
    assert [member.name for member in group.members] == ["acme_web_search", "bolt_search"]


@pytest.mark.parametrize(
    ("text", "verdict"),
    [
        *[(yes, set()) for yes in ("yes", "**Yes.**", "<think>[2]?</think> yes", "```json\n[]\n```")],
        ("[2, 4]", {2, 4}),
        ("Yes, but remove [3].", {3}),
        *[
            (other, None)
            for other in ("", "no", "Yes, except the second", "[0]", "[2, 9]", "[1] or [2]", "[2,", "eyes")
        ],
    ],
)
def test_only_a_plain_yes_is_a_yes(text, verdict):
    assert read_verdict(Reply(text), 5) == verdict
    assert read_verdict(Reply(text, ending="length"), 5) is None
