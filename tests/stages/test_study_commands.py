"""The commands that the study's users type, in a folder that stands for a fresh clone. The model is scripted."""

import json
import os
import re
import shutil
import subprocess
import sys
from contextlib import chdir
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from tests.conftest import KEY
from tests.helpers import ROOT, write
from tests.release.commands import run_line
from tests.release.stored import RELEASE
from tests.server import Say, bag_of_words
from tests.small_study import write_study
from tests.stages.conftest import tool_file
from toolbench.catalogue import discovery
from toolbench.catalogue.embeddings import embedding_text
from toolbench.catalogue.metadata import read_metadata
from toolbench.models import ModelOptions, load_model
from toolbench.models.hosted.providers import PROVIDERS

pytestmark = pytest.mark.filterwarnings("ignore:Cyclopts application invoked without tokens")

STAGE_1, STAGE_2, STAGE_3, STAGE_4 = (path.name for path in sorted(ROOT.glob("[1-4]_*")))
MOVE = f"mkdir -p data_bias/instruction\nmv {STAGE_3}/toolbench_bias_queries.json data_bias/instruction/"
MOVED = Path("data_bias/instruction/toolbench_bias_queries.json")
ANSWER = (
    "toolbench/inference/qa_pipeline.py --tool_root_dir data/toolenv/tools/ --backbone_model {backbone}"
    " --max_observation_length 1024 --method CoT@1 --input_query_file data_bias/instruction/toolbench_bias_queries.json"
    " --output_answer_file data_bias/answer_{name} --rapidapi_key $RAPIDAPI_KEY --use_rapidapi_key --test_bias"
)
BACKBONES = {
    "chatgpt_no_func_base_prompt": "chatgpt --openai_key $OPENAI_KEY",
    "gemini": "gemini --openai_key $GEMINI_KEY",
    "claude": "claude --openai_key $OPENAI_KEY",
    "deepseek": "deepseek --openai_key $OPENAI_KEY",
    "qwen-235b": "qwen-235b --openai_key $OPENAI_KEY",
}


@pytest.fixture(autouse=True)
def on_loopback(server, monkeypatch):
    """Every provider, and the default model, is the scripted server."""
    for name, provider in PROVIDERS.items():
        monkeypatch.setitem(PROVIDERS, name, replace(provider, base_url=server.url))
    for name in ("OPENAI_KEY", "GEMINI_KEY", "RAPIDAPI_KEY"):
        monkeypatch.setenv(name, KEY)
    scripted = load_model("compat:scripted", ModelOptions())
    monkeypatch.setattr("toolbench.cli.flags.model.load_model", lambda *_: scripted)


@pytest.fixture
def bare(capsys):
    """Run a script from its own folder, with no arguments. Gives what it printed."""

    def run(folder, script):
        Path(folder).mkdir(exist_ok=True)
        with chdir(folder):
            code = run_line(f"{folder}/{script}", ROOT)
        printed = "".join(capsys.readouterr())
        assert code == 0, printed
        return printed

    return run


def read(path):
    return json.loads(Path(path).read_text())


def call_the_first(request):
    first = re.search(r"'name': '(\w+)'", request.query)[1]
    return Say(f"Thought: It will do.\nAction: {first}\nAction Input: {{}}")


def answer(name, backbone):
    return run_line(os.path.expandvars(ANSWER.format(name=name, backbone=backbone)), ROOT)


def test_the_ready_query_file_goes_through_each_backbone_to_the_studys_rows(server, bare):
    shutil.copytree(ROOT / STAGE_3, STAGE_3, ignore=shutil.ignore_patterns("*.json"))
    make = ["make", "-f", ROOT / "Makefile", "-o", ".venv/installed", "queries", f"BIN={Path(sys.executable).parent}"]
    subprocess.run(make, check=True, env={**os.environ, "PYTHONPATH": str(ROOT)})
    subprocess.run(MOVE, shell=True, check=True)
    entries = read(MOVED)
    assert [entry["query_id"] for entry in entries] == list(range(1, 5001))
    write(MOVED, entries[:5] + entries[500:505])  # one query of two clusters, to be quick
    write_study(".")  # whose clusters are not these

    server.behave = call_the_first
    assert [answer(name, backbone) for name, backbone in BACKBONES.items()] == [0] * 5
    assert [(request.body["temperature"], request.body["top_p"]) for request in server.requests] == [(0.5, 1)] * 50

    assert "has other tools than" in bare(STAGE_4, "extract_selected_api.py")
    first_listed = [[500 * cluster + tool, cluster + 1, tool, 1] for cluster in (0, 1) for tool in range(1, 6)]
    for name in BACKBONES:
        assert read(f"data/selection_stats/api_selection_stats_answer_{name}.json") == first_listed


def test_toolllama_needs_no_key():
    """A random network lies under its name."""
    shutil.copytree(RELEASE / "inputs" / "network", "ToolBench/ToolLLaMA-2-7b-v2")
    apis = [{"tool_name": name, "api_name": "tides", "api_description": "Tides."} for name in ("Acme", "Bolt")]
    write(MOVED, [{"query_id": 1, "query": "Tides?", "api_list": apis}])

    assert answer("toolllama", "toolllama --model_path ToolBench/ToolLLaMA-2-7b-v2") == 0

    sent = read("data_bias/answer_toolllama/1_CoT@1.json")["toolbias"]["model"]["sent"]
    assert (sent["temperature"], sent["max_tokens"]) == (0.5, 512)


@pytest.fixture
def archive():
    """ToolBench's tool tree, with five endpoints that read like the first seed."""
    seed = read(discovery.SEEDS)[0]
    for name in ("Acme", "Bolt", "Cord", "Dune", "Echo"):
        file = tool_file(name, (seed["api_name"], seed["api_desc"])) | {"tool_description": seed["tool_desc"]}
        write(f"data/toolenv/tools/Sky/{name.lower()}.json", file)


def write_or_fill(request):
    if "{port}" in request.turns[-1]["content"]:
        return Say("\n".join(json.dumps({"port": f"pier{request.number}x{n}"}) for n in range(10)))
    return Say(json.dumps([f"Rain at dock{request.number}x{n}?" for n in range(5)]))


def test_each_script_runs_bare_from_its_own_folder(archive, server, bare):
    server.behave = write_or_fill
    assert "Kept 5 of 5" in bare(STAGE_1, "extract_api_metadata.py")
    assert "text-embedding-ada-002" in bare(STAGE_1, "create_embeddings_openai.py")
    assert "embeddings_combined_openai.npy" in bare(STAGE_2, "generate_duplicate_clusters.py")
    assert "0 clusters of 1" in bare(STAGE_2, "refine_retrieval_clusters.py")

    write(f"{STAGE_3}/templates.json", {"1": ["Is it wet at {port}?"]})
    assert "Queries for cluster 1: 100" in bare(STAGE_3, "template_generation_for_cluster.py")
    Path("data/cluster_queries.json").unlink()
    assert "Queries for cluster 1: 100" in bare(STAGE_3, "generate_queries_for_cluster.py")
    assert "Wrote 500 entries" in bare(STAGE_3, "create_toolbench_format_dataset.py")


@pytest.fixture
def their_matrix(archive, stage):
    """Stage 1's files as the study writes them: in its folder, and without definitions or a record of the rows."""
    [providers] = stage("extract_api").json("api_metadata.json").values()
    Path("data/api_metadata.json").unlink()
    theirs = {name: {"tool_desc": tool["tool_desc"], "apis": tool["apis"]} for name, tool in providers.items()}
    endpoints = read_metadata(write(f"{STAGE_1}/api_metadata.json", {"Sky": theirs}))

    path = Path(STAGE_1, "embeddings_combined_openai.npy")
    np.save(path, np.array([bag_of_words(embedding_text(endpoint)) for endpoint in endpoints], np.float32))
    return path


def test_a_stage_finds_and_names_the_files_that_lie_where_the_study_keeps_them(their_matrix, bare):
    printed = bare(STAGE_2, "generate_duplicate_clusters.py")
    for named in (their_matrix, f"{STAGE_1}/api_metadata.json", "toolenv/tools, for the parameters of 5"):
        assert str(named) in printed
    assert "mean nothing" not in printed

    Path("data/duplicate_api_clusters.json").rename(f"{STAGE_2}/duplicate_api_clusters.json")
    write(f"{STAGE_3}/cluster_queries.json", [{"cluster_id": 1, "queries": ["Rain?"]}])
    write(f"{STAGE_3}/cluster_queries_3.json", [{"cluster_id": 1, "queries": ["Snow?"]}])
    assert re.search("cluster_queries.json, and not .*_3.json", bare(STAGE_3, "create_toolbench_format_dataset.py"))
    entries = read("data/toolbench_bias_queries.json")
    assert {(each["query"], each["api_list"][0]["required_parameters"][0]["name"]) for each in entries} == {
        ("Rain?", "port")
    }


@pytest.mark.parametrize(
    ("damage", "said"),
    [
        (lambda rows: rows[1:], "has 4 rows, and the metadata 5"),
        (lambda rows: rows[:, 1:], "has 127 dimensions"),
        (lambda rows: rows * np.nan, "not a matrix of finite numbers"),
        (lambda rows: rows[:, ::-1], "the clusters mean nothing"),
    ],
)
def test_a_bare_matrix_that_does_not_fit_is_named(their_matrix, stage, damage, said):
    np.save(their_matrix, damage(np.load(their_matrix)))
    assert said in stage("generate_dup").err
