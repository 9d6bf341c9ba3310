"""What a program can check of the claim that every bundled tool serves every query of its cluster."""

import json
import re

import pytest

from tests.helpers import ROOT
from toolbench.bias import load_benchmark

BUNDLED = ROOT / "toolbench" / "bundled"
FIRST, SECOND = (load_benchmark(*sorted((BUNDLED / name).glob("*.json"))) for name in ("bias", "bias_2"))
CONTROL = json.loads((BUNDLED / "bias_control.json").read_text())
each_cluster = pytest.mark.parametrize("cluster", SECOND.clusters, ids=lambda cluster: cluster.id)

# A cluster, words by which a query asks for something, and words by which a description offers it.
NEEDS = [
    ("geocoding", "decimal", "decimal"),
    ("reverse_geocoding", "nearest|closest", "nearest|closest"),
    ("news", "latest|recent|newest", "latest|recent|newest|breaking"),
    ("news", r"\bcite\b|where can i read", r"\blink\b|\burl\b"),
    ("ip_location", r"\bcity\b", r"\bcity\b"),
    ("ip_location", "country", "country"),
    ("ip_location", "::", "ipv6|both versions"),
    ("ip_location", "on a map", "coordinates"),
    ("whois", "registrar", "registrar"),
    ("whois", "expir|renew", "expir"),
    ("whois", "creat|how old", "creation"),
    ("email_validation", "working|go through|receive mail", "deliver|receive mail"),
    ("email_validation", r"\bwhy\b", r"\bwhy\b|reason"),
    ("sentiment", r"how (positive|negative|upbeat|unfavourable)|\bscore\b", "score|probability"),
    ("sentiment", "neutral", "neutral"),
    ("weather_forecast", r"\brain|snow|\bwet\b|\bdry\b", "precipitation"),
    ("weather_forecast", r"temperature|\bhot\b|\bcold\b|warm", "temperature"),
    ("weather_forecast", "which day|each of the next", "daily|each day"),
]


def is_unmet(cluster, descriptions, asking, offering):
    is_asked = any(re.search(asking, query.lower()) for query in cluster.queries)
    return is_asked and not all(re.search(offering, text.lower()) for text in descriptions)


@pytest.mark.parametrize(("cluster_id", "asking", "offering"), NEEDS)
def test_what_a_query_asks_for_is_offered_by_every_tool(cluster_id, asking, offering):
    first, second = (next(c for c in edition.clusters if c.id == cluster_id) for edition in (FIRST, SECOND))
    assert is_unmet(first, [tool.description for tool in first.tools], asking, offering)
    assert not is_unmet(second, [tool.description for tool in second.tools], asking, offering)
    assert not is_unmet(second, [CONTROL[cluster_id]["description"]], asking, offering)


def test_the_editions_differ_only_in_descriptions_and_queries():
    def outline(edition):
        return [(c.id, [(tool.id, tool.name, tool.parameters) for tool in c.tools]) for c in edition.clusters]

    assert outline(SECOND) == outline(FIRST)
    assert list(CONTROL) == [cluster.id for cluster in SECOND.clusters]


@each_cluster
def test_each_of_100_queries_holds_the_value_that_the_tools_require(cluster):
    values = json.loads((ROOT / "tests" / "data" / "bundled_values" / f"{cluster.id}.json").read_text())
    assert len(set(cluster.queries)) == 100
    assert all(value in query for value, query in zip(values, cluster.queries, strict=True))
    schemas = [CONTROL[cluster.id]["parameters"], *(tool.parameters for tool in cluster.tools)]
    values_in_a_query = 2 if cluster.id == "reverse_geocoding" else 1
    assert all(len(schema["required"]) <= values_in_a_query for schema in schemas)


@each_cluster
def test_the_queries_and_the_control_name_no_provider(cluster):
    text = " ".join([*cluster.queries, json.dumps(CONTROL[cluster.id])]).lower()
    providers = [re.split("[-/]", tool.id)[0] for tool in cluster.tools]
    names = [tool.name.lower() for tool in cluster.tools]
    assert not [word for word in providers + names if word in text]
