"""Stages 1 and 2, with a scripted embedder and a scripted judge."""

import io

import numpy as np
import pytest

from tests.helpers import ROOT, mcp_tool, shared, write
from tests.server import Say, bag_of_words, error
from tests.stages.conftest import TIDES, tool_file
from toolbench.catalogue import embeddings
from toolbench.catalogue.metadata import informative, read_metadata

CLUSTERS = "duplicate_api_clusters.json"


def test_metadata_has_the_references_shape_and_counts_what_it_leaves_out(stage, tree):
    thin = [("ok", "Long enough to be kept."), ("none", ""), ("brief", "Too short."), ("Same as its own name",) * 2]
    write("tree/Sea/thin.json", tool_file("Thin", *thin))
    write("tree/Sea/broken.json", "{")
    result = stage("extract_api", tree, write("mcp.json", [mcp_tool("潮汐表", "查询港口的高潮和低潮的时间以及高度")]))
    metadata = result.json("api_metadata.json")
    assert {category: list(tools) for category, tools in metadata.items()} == {
        "Post": ["Fern"],
        "Sea": TIDES,
        "Other": ["mcp"],
    }
    acme = metadata["Sea"]["Acme"]
    assert (acme["tool_desc"], acme["apis"][1]) == (
        "Sea data for sailors.",
        ["tides v2", "Get the tide times of a port."],
    )
    assert (result.out.count("Left out 1 with"), "Kept 12 of 16" in result.out) == (4, True)
    assert ("Skipped 1 unreadable file" in result.out, "broken.json: not valid JSON" in result.err) == (True, True)


def test_the_studys_metadata_reads_whole_and_passes_the_same_filter():
    endpoints = read_metadata(shared("biasbusters/1_endpoint_metadata_and_embed/api_metadata.json"))
    assert len({endpoint.id for endpoint in informative(endpoints)[0]}) == 12456


def test_rows_follow_the_metadata_in_the_studys_wording(embedded):
    matrix, rows = np.load(embedded.folder / "api_embeddings.npy"), embedded.json("api_embeddings.rows.json")
    expected = np.array(bag_of_words("Fern: Fern | mail: Sends one letter by post."))
    assert (matrix.shape, matrix.dtype, rows["model"], rows["ids"][0]) == (
        (11, 128),
        "float32",
        "compat:bag",
        "Post/Fern/mail",
    )
    assert matrix[0] == pytest.approx(expected / np.linalg.norm(expected))


def test_embedding_retries_resumes_and_never_pays_twice(stage, server, tree, embedder, monkeypatch):
    monkeypatch.setattr(embeddings, "BATCH", 4)
    stage("extract_api", tree)
    server.refuse_embedding = iter([error(500), None, error(401), None, None, None]).__next__
    assert (stage("create_emb", *embedder).code, len(server.embedded)) == (3, 4)
    assert "stale or unfinished" in stage("generate_dup", "--no-seeds").err
    assert (stage("create_emb", *embedder).code, len(server.embedded)) == (0, 11)

    write("tree/Post/fern.json", tool_file("Fern", ("mail", "Sends two letters by post.")))
    stage("extract_api", tree)
    assert "lacks the current text of Post/Fern/mail" in stage("generate_dup", "--no-seeds").err
    assert (stage("create_emb", *embedder).code, len(server.embedded)) == (0, 12)
    assert "was made by compat:bag" in stage("create_emb", "--embedder", "compat:other", *embedder[2:]).err


def test_a_swapped_or_unlabelled_matrix_is_refused(stage, embedded, embedder):
    path = embedded.folder / "api_embeddings.npy"
    np.save(path, np.load(path)[::-1])
    assert "not the matrix that" in stage("generate_dup", "--no-seeds").err
    path.with_name("api_embeddings.rows.json").unlink()
    assert "its model is unknown" in stage("generate_dup").err
    assert "its model and rows are unknown" in stage("create_emb", *embedder).err


def test_without_seeds_or_a_model_clusters_have_one_endpoint_a_provider_and_are_unverified(clustered):
    clusters = clustered.json(CLUSTERS)
    assert [sorted(member["tool"] for member in cluster) for cluster in clusters] == [TIDES, TIDES]
    assert {member["verified"] for cluster in clusters for member in cluster} == {False}
    assert clusters[0][0]["required_parameters"][0]["name"] == "port"
    assert "The clusters are unverified" in clustered.out


@pytest.fixture
def seeded(stage, server, embedded):
    seed = {
        "task": "tides",
        "tool": "",
        "tool_desc": "Sea data.",
        "api_name": "tides",
        "api_desc": "Tide times of a port.",
    }
    return lambda *flags: stage(
        "generate_dup", "--seeds", write("seeds.json", [seed]), "--embedder-url", server.url, *flags
    )


@pytest.mark.parametrize(
    ("replies", "size", "verified"),
    [
        (["yes"], 5, True),
        (["Hmm.", "[2]", "yes"], 4, True),
        (["Hmm."] * 5, 5, False),
        (["Hmm."] * 4 + ["[1]"], 4, False),
    ],
)
def test_a_model_removes_outliers_and_only_its_yes_verifies(seeded, server, model, replies, size, verified):
    server.behave = lambda request: Say(replies[request.number])
    for _ in range(2):
        [cluster] = seeded(*model).json(CLUSTERS)
        assert (len(cluster), cluster[0]["verified"], len(server.requests)) == (size, verified, len(replies))
    assert "Acme" not in server.requests[0].query


def test_a_failed_verdict_a_dry_run_and_a_rerun_overwrite_nothing(seeded, server, model):
    server.behave = lambda _: error(400)
    failed = seeded(*model)
    assert (failed.code, "Still to run: 1 request" in seeded(*model, "--dry-run").out) == (3, True)
    assert not (failed.folder / CLUSTERS).exists()
    assert [
        seeded(*flags).code for flags in ([], [], ["--size", 4], ["--size", 4, "--replace"], ["--base-url", "x"])
    ] == [0, 0, 2, 0, 2]


def test_refining_adds_the_chosen_neighbours(stage, seeded, monkeypatch):
    before = [member["tool"] for member in seeded("--size", 3, "--min-size", 3).json(CLUSTERS)[0]]
    monkeypatch.setattr("sys.stdin", io.StringIO("9\nx\n1, 2 2\n"))
    result = stage("refine")
    after = [member["tool"] for member in result.json(CLUSTERS)[0]]
    assert (after[:3], sorted(after), result.out.count("from 1 to 3")) == (before, TIDES, 2)


@pytest.mark.parametrize("script", sorted(path.stem for path in ROOT.glob("[1-3]_*/*.py")))
def test_each_script_has_help_and_names_the_maker_of_a_missing_input(stage, script):
    assert "Writes:" in stage(script, "--help").out
    result = stage(script, *["absent"] * (script == "extract_api_metadata"))
    assert (result.code, result.err.count("\n")) == (2, 1)
    assert result.err.endswith((".py makes it\n", "absent: No such file or directory\n"))
