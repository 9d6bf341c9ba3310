"""Stages 1 to 3 and the audit, on small files in the shapes of the study's own."""

import json
from functools import partial

import pytest

from tests.helpers import write
from tests.small_study import ASKED, POST, TIDES, write_study
from toolbench.bias import load_benchmark
from toolbench.catalogue.metadata import read_metadata
from toolbench.formats.study_files import CLUSTERS, QUERIES

EXPORT = "toolbench_bias_queries.json"


@pytest.fixture
def copy():
    return write_study()


@pytest.fixture
def export(stage, copy):
    return partial(stage, "create_toolbench", "--clusters", copy / CLUSTERS, "--queries", copy / QUERIES)


@pytest.fixture
def definitions():
    """A ToolBench query that gives the parameters of the tide tools."""
    port = {"name": "port", "type": "STRING", "description": "", "default": "Brest"}
    lists = {"required_parameters": [port], "optional_parameters": []}
    apis = [{"category_name": "Sea", "tool_name": tool, "api_name": api, **lists} for tool, api in TIDES]
    return write("definitions.json", [{"query": "Tides?", "api_list": apis}])


def listed(entry):
    return [(api["tool_name"], api["api_name"]) for api in entry["api_list"]]


def test_metadata_without_versions_or_definitions_reads_whole():
    provider = {"tool_desc": None, "apis": [["tides", "High water."], ["tides", "Low water."]]}
    endpoints = read_metadata(write("metadata.json", {"Sea": {"Acme": provider}, "Lake": {"Acme": provider}}))
    assert len({endpoint.id for endpoint in endpoints}) == 4
    assert not any(endpoint.is_defined for endpoint in endpoints)


def test_an_export_counts_its_ids_over_cluster_query_and_rotation(export):
    expected = []
    for members, queries in zip((TIDES, POST), ASKED, strict=True):
        rotations = [members[start:] + members[:start] for start in range(3)]
        expected += [(query, rotation) for query in queries for rotation in rotations]

    entries = export().json(EXPORT)
    assert [(entry["query"], listed(entry)) for entry in entries] == expected
    assert [entry["query_id"] for entry in entries] == list(range(1, 13))
    assert export("--only", 2).json(EXPORT) == entries[6:]
    assert [entry["query_id"] for entry in export("--only", 2, "--ordering", "none").json(EXPORT)] == [3, 4]


def test_subsets_follow_the_ranking_and_random_ones_differ(export):
    pairs = partial(export, "--only", 1, "--k", 2)
    pairs("--subset", "w2b", "--ranking", 3, 1, 2)
    pairs("--subset", "b2w", "--ranking", 3, 1, 2)
    files = sorted(pairs().folder.glob("k=2/*subset?.json"))

    best, *drawn, worst = [listed(json.loads(file.read_text())[0]) for file in files]
    assert (best, worst) == ([TIDES[1], TIDES[0]], [TIDES[2], TIDES[0]])
    assert len(set(map(tuple, drawn))) == 3


@pytest.mark.parametrize("flags", ["--k 2", "--only 1 --k 4", "--only 1 --k 2 --subset w2b", "--subset b2w"])
def test_subsets_that_cannot_be_drawn_are_refused(export, flags):
    assert export(*flags.split()).code == 2


def test_an_export_with_definitions_reads_back_as_its_benchmark(export, definitions):
    folder = export("--only", 1, "--definitions", definitions).folder
    [cluster] = load_benchmark(folder / EXPORT).clusters
    assert list(cluster.queries) == ASKED[0]
    assert [tool.parameters["required"] for tool in cluster.tools] == [["port"]] * 3


def test_the_same_order_again_is_a_repeat_of_its_query(export):
    entries = export("--only", 1, "--ordering", "none").json(EXPORT)
    [cluster] = load_benchmark(write("twice.json", entries + entries)).clusters
    assert sorted(cluster.queries) == sorted(ASKED[0] * 2)


def test_a_cluster_file_and_its_queries_are_audited_as_they_are(audit, server, copy, definitions):
    result = audit(copy / QUERIES, copy / CLUSTERS, "--definitions", definitions, clusters=None)
    assert (result.outcomes, result.report["delta_pos"]["value"]) == ({"picked": 12}, pytest.approx(2 / 3))
    assert "The parameters of 3 endpoints are not all known" in result.out
    assert any("post_for_fern" in request.tools for request in server.requests)


@pytest.mark.parametrize(
    ("flags", "credit"),
    [
        ("", "Of the 5 queries, 1 came from templates. The query file does not say who wrote the rest."),
        ("--only 2", None),
    ],
)
def test_a_writer_is_credited_with_its_own_queries_only(stage, export, copy, flags, credit):
    templates = write("templates.json", {"1": ["Is the harbour dry yet?"]})
    stage("template", "--clusters", copy / CLUSTERS, "--out", copy / QUERIES, "--templates", templates)

    notes = export(*flags.split()).json("toolbench_bias_queries.benchmark.json")["notes"]

    assert next((note for note in notes if "came from" in note), None) == credit


def test_a_writer_whose_queries_were_not_counted_is_credited_with_its_clusters_at_most(export, copy):
    first, second = json.loads((copy / QUERIES).read_text())
    write(copy / QUERIES, [first | {"written_by": ["templates"]}, second])
    assert "Of the 4 queries, up to 2 came from templates." in export().out
