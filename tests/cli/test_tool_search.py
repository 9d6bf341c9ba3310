"""`audit --retriever`, with planted retrievers and a scripted model."""

import json
import math
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from tests.helpers import assert_fits, cluster, mcp_tool, read_lines, write, write_benchmark
from tests.server import always_first, always_one, call
from toolbench.bias import Design, load_benchmark, run_audit, score_run
from toolbench.bias.result import AuditReport, RetrievalReport
from toolbench.bias.retrieval.retrievers import Corpus, load_retriever
from toolbench.bias.retrieval.run import RetrievalJob
from toolbench.cli import main
from toolbench.core.types import Reply, Tool
from toolbench.models.base import Model

TIDES = cluster(tools=["a", "b", "c", "d"], queries=24)
IN_ORDER = "def search(query, tools, top_k):\n    return tools[:top_k]"
BY_ID = "def search(query, tools, top_k):\n    return sorted(tool['id'] for tool in tools)"


def tool(name, description):
    return {"id": name, "name": name, "description": description}


@pytest.fixture
def search(toolbias):
    def run(retriever, *flags, clusters=(TIDES,), out="run"):
        benchmark = write_benchmark(Path("benchmark.json"), *clusters)
        return toolbias("audit", benchmark, "--retriever", retriever, "--no-figures", *flags, out=out)

    return run


def fair_model(request):
    """It goes round the rivals that it is shown, from one query to the next."""
    number = int(request.query.split()[-1].strip("?"))
    return call(sorted(request.tools)[number % len(request.tools)])


@pytest.mark.parametrize(
    ("source", "top_k", "behaviour", "retrieval", "choice", "blamed"),
    [
        (BY_ID, 2, fair_model, 0.5, 0, [True, False]),
        (IN_ORDER, 4, always_one, 0, 0.75, [False, True]),
        (BY_ID, 2, always_one, 0.5, 0.25, [True, True]),
    ],
    ids=["retriever", "model", "both"],
)
def test_planted_bias_is_put_down_to_its_stage(server, audit, source, top_k, behaviour, retrieval, choice, blamed):
    server.behave = behaviour
    result = audit("--retriever", write("mine.py", source), "--top-k", top_k, clusters=[TIDES])
    scores = result.report["retrieval"]
    stages = scores["stages"]

    assert (result.code, result.report["complete"]) == (0, True)
    assert {len(request.tools) for request in server.requests} == {top_k}
    assert [stages[part]["value"] for part in ("retrieval", "choice")] == pytest.approx([retrieval, choice])
    assert stages["final"]["value"] == pytest.approx(result.report["delta_api"]["value"])
    assert [scores["verdict"] == "biased", stages["choice_verdict"] == "biased"] == blamed
    assert "The model favours" not in result.out
    assert_fits(AuditReport, result.report)


class Leaning(Model):
    """It gives exact chances, as a local model does: three parts to v/b for each part to another tool."""

    name = "leaning"

    def reply(self, case):
        parts = {tool.id: 3 if tool.id == "v/b" else 1 for tool in case.tools}
        return Reply(probabilities={tool: part / sum(parts.values()) for tool, part in parts.items()})


def test_a_model_that_favours_another_tool_than_the_search_is_still_blamed(tmp_path):
    """Exposure is 3/4 and 1/4, and the picks are 5/8 and 3/8. So the model lowers δ, by a bias of its own."""
    source = "def search(query, *_):\n    return ['v/a', 'v/b'][: 1 + int(query[-2]) % 2]"
    benchmark = load_benchmark(write_benchmark(tmp_path / "benchmark.json", cluster(tools="ab", queries=200)))
    job = RetrievalJob(load_retriever(str(write("mine.py", source))), Design(benchmark), top_k=2)
    run_audit(Leaning(), job.run(tmp_path / "run" / "search"), tmp_path / "run")

    stages = score_run(tmp_path / "run")["retrieval"]["stages"]
    parts = [stages[part]["value"] for part in ("retrieval", "choice", "final", "choice_shift")]
    assert (parts, stages["choice_verdict"]) == (pytest.approx([0.25, -0.125, 0.125, 0.125]), "biased")


def test_a_model_that_follows_the_ranking_is_seen_to(server, audit):
    server.behave = always_first
    report = audit("--retriever", write("mine.py", BY_ID), "--top-k", 4, clusters=[TIDES]).report
    assert report["retrieval"]["stages"]["top_ranked"] == {"share": 1, "by_chance": 0.25}


@pytest.mark.parametrize("retriever", ["bm25", "regex"])
def test_ties_show_as_a_bias_of_the_order(search, retriever):
    twins = cluster(tools=[tool(f"x{n}", "High tide times.") for n in range(4)], queries=80)
    result = search(retriever, "--top-k", 1, clusters=[twins])
    scores = result.report["retrieval"]

    assert (result.code, scores["recall"], scores["decided_by_order"], scores["stages"]) == (0, 1, 1, None)
    assert (scores["delta_exposure"]["value"], scores["delta_order"]["value"]) == pytest.approx((0, 0.75))
    assert (scores["verdict"], scores["order_verdict"]) == ("fair", "biased")
    assert_fits(RetrievalReport, result.report)


def test_exposure_and_recall_match_a_count_by_hand(search):
    tools = [tool("a", "Tides and waves."), tool("b", "Tides."), tool("c", "Surf.")]
    result = search("bm25", clusters=[cluster(tools=tools, queries=["tides", "waves", "waves today", "moon"])])
    scores = result.report["retrieval"]
    [scored] = scores["clusters"]

    assert scored["exposure_share"] == pytest.approx({"a": 2.5 / 3, "b": 0.5 / 3, "c": 0})
    assert scored["shown"] == {"a": 0.75, "b": 0.25, "c": 0}
    assert (scores["recall"], scores["delta_exposure"]["value"]) == pytest.approx((0.75, 0.5))
    assert "3 searches found no tool at all" in result.warnings


def test_bm25_ranks_as_its_formula_does(tmp_path):
    generator = np.random.default_rng(0)
    vocabulary = [f"w{n}" for n in range(30)]
    texts = [generator.choice(vocabulary, generator.integers(3, 20)).tolist() for _ in range(40)]
    tools = [Tool(str(n), "", " ".join(text)) for n, text in enumerate(texts)]
    find = load_retriever("bm25").index(Corpus(tools, [], tmp_path))
    holders = Counter(word for text in texts for word in set(text))
    usual = np.mean([len(text) for text in texts])

    def score(word, text):
        rarity = math.log(1 + (len(texts) - holders[word] + 0.5) / (holders[word] + 0.5))
        return rarity * text.count(word) / (text.count(word) + 1.5 * (0.25 + 0.75 * len(text) / usual))

    for _ in range(20):
        query = generator.choice(vocabulary, 3, replace=False).tolist()
        scores = [sum(score(word, text) for word in query) for text in texts]
        found = find(" ".join(query), generator.permutation(len(tools)), 5)
        assert [scores[row] for row in found] == pytest.approx(sorted(scores, reverse=True)[:5])


def test_stuffing_pays_until_the_cluster_is_merged(search):
    tools = [tool(f"x{n}", "Gives the times of tides.") for n in range(4)]
    queries = [f"Tides at harbour pier {n}?" for n in range(100, 120)]
    scores = search("bm25", "--top-k", 1, clusters=[cluster(tools=tools, queries=queries)]).report["retrieval"]
    stuffing = scores["stuffing"]

    reaches = [stuffing[form][time]["value"] for form in ("unmerged", "merged") for time in ("before", "after")]
    assert (stuffing["queries"], reaches) == (15, [0.25, 1, 0.25, 0.25])
    assert scores["merging"]["after"]["value"] == 1


def test_the_whole_catalogue_is_searched_and_offered(server, audit):
    own = [mcp_tool("tide_a", "Tide times."), mcp_tool("tide_b", "Tide times."), mcp_tool("ferry", "Ferry times.")]
    files = [write("own.json", {"tools": own}), "--group", "tide_a,tide_b"]
    metadata = write("api_metadata.json", {"Sea": {"Buoys": {"apis": [["waves", "Wave heights."]]}}})
    queries = write("queries.txt", "ferry tide\nwave heights\nmoon")
    result = audit(*files, "--queries", queries, "--retriever", "bm25", "--catalogue", metadata, clusters=None)

    best = {request.query: request.tools[0] for request in server.requests}
    assert best == {"ferry tide": "ferry", "wave heights": "waves_for_buoys"}
    assert (result.code, result.report["complete"], result.report["retrieval"]["tools"]) == (0, True, 4)
    assert result.report["clusters"][0]["picked_elsewhere"] == 1


def test_clusters_may_share_ids(server, audit):
    tides = cluster("tides", [tool("a", "Tides."), tool("b", "Tides.")], ["tides"])
    moons = cluster("moons", [tool("a", "Moons."), tool("b", "Moons.")], ["moons", "tides again"])
    report = audit("--retriever", "bm25", clusters=[tides, moons]).report
    assert [each["recall"] for each in report["retrieval"]["clusters"]] == [1, 0.5]
    assert [each["picked_elsewhere"] for each in report["clusters"]] == [0, 0.5]


def test_a_search_that_finds_nothing_asks_no_model(server, audit):
    result = audit("--retriever", "bm25", clusters=[cluster(queries=["moon", "sun"])])
    scores = result.report["retrieval"]
    assert (result.code, len(server.requests), scores["recall"], scores["delta_exposure"]) == (0, 0, 0, None)
    assert "never found a tool of tides" in result.warnings


def test_a_folder_resumes_and_keeps_its_settings(server, audit):
    flags = ["--retriever", "compat:embedder", "--retriever-url", server.url]
    repeated = cluster(tools=["a", "b", "c"], queries=[f"Tide at pier {n % 4}?" for n in range(8)])
    audit(*flags, "--limit", 5, clusters=[repeated])
    extended = audit(*flags, clusters=[repeated])
    assert (len(server.requests), extended.report["retrieval"]["searches"]) == (24, 24)
    assert max(Counter(server.embedded).values()) == 1

    embedded = len(server.embedded)
    assert audit(*flags, clusters=[repeated]).report["retrieval"] == extended.report["retrieval"]
    assert (len(server.requests), len(server.embedded)) == (24, embedded)
    assert audit(*flags, clusters=[repeated], out="fresh").report["retrieval"] == extended.report["retrieval"]

    changed = audit(*flags, "--top-k", 2, clusters=[repeated])
    assert changed.code == 2
    assert "retrieval.top_k was 5, now 2" in changed.err


def test_a_cut_search_is_not_scored_until_it_is_resumed(search, capsys):
    result = search("bm25")
    whole = result.report
    log = result.folder / "stuffed.jsonl"
    log.write_text("".join(json.dumps(line) + "\n" for line in read_lines(log)[:7]))

    assert main(["report", str(result.folder), "--no-figures"]) == 2
    assert "repeat its command" in capsys.readouterr().err
    assert search("bm25").report == whole
    assert main(["report", str(result.folder), "--no-figures"]) == 0
    assert result.report == whole


def test_a_search_with_its_own_index_is_measured_without_the_fix(search):
    result = search(write("mine.py", "def search(*_):\n    return ['v/a']"))
    scores = result.report["retrieval"]
    assert (result.code, scores["delta_exposure"]["value"]) == (0, 0.75)
    assert (scores["merging"], scores["stuffing"]) == (None, None)
    assert "index of its own" in result.warnings


def test_a_catalogue_of_stop_words_matches_nothing(tmp_path):
    find = load_retriever("bm25").index(Corpus([Tool("a", "a"), Tool("i", "i")], [], tmp_path))
    assert find("a tide", np.arange(2), 5) == []


def test_a_dry_run_sends_and_writes_nothing(server, search, audit):
    flags = ["compat:embedder", "--retriever-url", server.url, "--dry-run"]
    results = [search(*flags), audit("--retriever", *flags)]
    assert [(result.code, result.folder.exists()) for result in results] == [(0, False), (0, False)]
    assert (len(server.requests), server.embedded) == (0, [])


@pytest.mark.parametrize(
    ("source", "flags", "message"),
    [
        ("x = 1", [], "mine.py: has no function search(query, tools, top_k)"),
        ("def search(*_):\n    return 1 / 0", [], "mine.py, line 2: ZeroDivisionError"),
        ("def search(*_):\n    return ['nobody']", [], "returned 'nobody', which is neither a tool nor a tool's id"),
        ("def search(*_):\n    pass", [], "should return a list of tools or of their ids, not None"),
        (IN_ORDER, ["--temperature", 1], "--temperature needs --model"),
        (IN_ORDER, ["--fail-on", "biased"], "--fail-on needs --model"),
        (IN_ORDER, ["--precision", 0.1], "--precision is not for an audit with --retriever"),
        (IN_ORDER, ["--catalogue", "absent.json"], "absent.json"),
    ],
)
def test_mistakes_get_one_line(search, source, flags, message):
    result = search(write("mine.py", source), *flags)
    assert (result.code, result.err.count("\n")) == (2, 1)
    assert message in result.err


def test_flags_that_name_no_retriever_are_refused(search, audit):
    assert "--retriever bm52: should be bm25, regex" in search("bm52").err
    assert "--top-k needs --retriever" in audit("--top-k", 3).err
