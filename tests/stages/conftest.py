import pytest

from tests.helpers import write

TIDES = ["Acme", "Bolt", "Cord", "Dune", "Echo"]


def tool_file(name, *apis):
    port = [{"name": "port", "type": "STRING", "description": "", "default": "Brest"}]
    listed = [{"name": api, "description": text, "method": "GET", "required_parameters": port} for api, text in apis]
    return {"tool_name": name, "tool_description": "Sea data for sailors. And more.", "api_list": listed}


@pytest.fixture
def tree():
    for name in TIDES:
        tides = [("tides", "Get the high and low tide times of a port."), ("tides v2", "Get the tide times of a port.")]
        write(f"tree/Sea/{name.lower()}.json", tool_file(name, *tides))
    write("tree/Post/fern.json", {**tool_file("Fern", ("mail", "Sends one letter by post.")), "tool_description": ""})
    return "tree"


@pytest.fixture
def embedder(server):
    return ["--embedder", "compat:bag", "--embedder-url", server.url]


@pytest.fixture
def embedded(stage, tree, embedder):
    stage("extract_api", tree)
    return stage("create_emb", *embedder)


@pytest.fixture
def clustered(stage, embedded):
    return stage("generate_dup", "--no-seeds", "--size", 5)


@pytest.fixture
def model(server):
    return ["--model", "compat:scripted", "--base-url", server.url]
