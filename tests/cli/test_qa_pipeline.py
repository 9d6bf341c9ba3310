"""qa_pipeline.py against a scripted server."""

import json
import subprocess
import sys

import pytest

from tests.conftest import KEY
from tests.helpers import ROOT, as_first_release, shared
from tests.server import PROVIDER_OF, Say, always_first, call, error
from toolbench.cli.commands import qa_pipeline
from toolbench.cli.flags.reference import BACKBONES
from toolbench.formats.toolbench.api import Api, slug
from toolbench.inference.query_file import read_tasks

APIS = [
    {
        "category_name": "Sea, Sky",
        "tool_name": tool,
        "api_name": "Get Tide",
        "api_description": "From the query file.",
        "required_parameters": [],
        "optional_parameters": [{"name": "ID", "type": "NUMBER", "description": "A port.", "default": 0}],
    }
    for tool in ("Acme Tides", "Tides")
]
ACME, PLAIN = "get_tide_for_acme_tides", "get_tide_for_tides"


@pytest.fixture
def queries(tmp_path):
    entries = [
        {"query_id": n + 1, "query": f"Tide {n // 2}?", "api_list": APIS[:: -1 if n % 2 else 1]} for n in range(4)
    ]
    (tmp_path / "queries.json").write_text(json.dumps(entries))
    return entries


@pytest.fixture
def pipeline(server, queries, capsys):
    def run(*flags, model="compat:m", file="queries.json"):
        files = ["--input_query_file", str(file), "--output_answer_file", "out"]
        code = qa_pipeline.main(
            [*files, "--backbone_model", model, "--base_url", server.url, "--openai_key", KEY, *flags]
        )
        return code, "".join(capsys.readouterr())

    return run


def answers(folder):
    return {path.name: json.loads(path.read_text()) for path in sorted(folder.glob("*.json"))}


def chosen(folder):
    return [answer["answer_generation"]["final_answer"] for answer in answers(folder).values()]


def test_the_references_command_works_as_typed_with_empty_keys(server, queries, tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    monkeypatch.setenv("OPENAI_KEY", KEY)
    command = f"""{sys.executable} {ROOT}/toolbench/inference/qa_pipeline.py --tool_root_dir data/toolenv/tools/ \
        --backbone_model chatgpt_function --openai_key $OPENAI_KEY --max_observation_length 1024 --method CoT@1 \
        --observ_compress_method truncate --input_query_file queries.json --output_answer_file out \
        --rapidapi_key $UNSET_KEY --use_rapidapi_key --test_bias --toolbench_key $UNSET_KEY"""
    result = subprocess.run(command, shell=True, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
    assert list(answers(tmp_path / "out")) == [f"{n}_CoT@1.json" for n in (1, 2, 3, 4)]
    assert chosen(tmp_path / "out") == [ACME, PLAIN] * 2
    first = answers(tmp_path / "out")["1_CoT@1.json"]
    assert [(node["node_type"], node["description"]) for node in first["trys"][0]["chain"]] == [("Action", ACME)]
    assert (len(server.requests), server.requests[0].tools[-1]) == (4, "Finish")
    assert "is not a folder" in result.stdout
    assert "no effect on this run: --use_rapidapi_key" in result.stdout
    assert not [path for path in (tmp_path / "out").rglob("*.*") if path.is_file() and KEY in path.read_text()]


@pytest.mark.parametrize("name", [name for name in BACKBONES if name not in ("toolllama", "chatgpt_function")])
def test_the_references_text_backbones(server, pipeline, tmp_path, name):
    server.behave = lambda _: Say(f"Thought: {ACME} is listed too.\nAction: {PLAIN}\nAction Input: {{}}")
    assert pipeline("--test_bias", "--system_prompt", "adj", model=name)[0] == 0
    assert chosen(tmp_path / "out") == [PLAIN] * 4
    body = server.requests[0].body
    assert (server.requests[0].tools, body["temperature"], body["top_p"]) == ([], 0.5, 1)
    assert body.get("max_tokens", body.get("max_output_tokens")) == (None if name == "gemini" else 512)


@pytest.mark.parametrize(
    ("model", "flags", "sent"),
    [
        ("gemini", "--test_bias --temperature 0", "temperature 0.0, top_p 1.0."),
        ("gemini", "--test_bias --no-study-settings --top_p 0.9", "top_p 0.9."),
        ("gemini", "", "none"),
        ("gemini:gemini-2.5-flash", "--test_bias", "none"),
    ],
)
def test_the_studys_settings_are_for_its_names_under_test_bias_and_give_way_to_flags(pipeline, model, flags, sent):
    _, said = pipeline(*flags.split(), "--dry-run", model=model)
    assert f"Settings of gemini:gemini-2.5-flash: {sent}" in said


def test_a_folder_of_the_first_release_goes_on_without_the_studys_settings(server, pipeline, tmp_path):
    server.behave = lambda _: Say(f"Action: {PLAIN}\nAction Input: {{}}")
    pipeline("--test_bias", "--no-study-settings", "--limit", "2", model="chatgpt")
    as_first_release(tmp_path / "out")

    assert pipeline("--test_bias", model="chatgpt")[0] == 0
    assert ["temperature" in request.body for request in server.requests] == [False] * 4


def test_a_limit_takes_whole_queries_of_each_cluster_in_turn_and_can_be_raised(server, pipeline, queries, tmp_path):
    lakes = [{**api, "category_name": "Lakes"} for api in APIS]
    others = [{**entry, "query_id": entry["query_id"] + 4, "api_list": lakes} for entry in queries]
    (tmp_path / "queries.json").write_text(json.dumps(queries + others))

    assert "--limit 4 has them all" in pipeline("--test_bias", "--limit", "3")[1]
    pipeline("--test_bias", "--limit", "4")

    ids = [int(name.partition("_")[0]) for name in answers(tmp_path / "out")]
    assert (ids[:2] in ([1, 2], [3, 4]), ids[2:] in ([5, 6], [7, 8]), len(server.requests)) == (True, True, 4)


def test_a_failure_is_never_saved_as_an_answer_and_is_retried(server, pipeline, tmp_path):
    server.behave = lambda request: error(500) if "Tide 1" in request.query else always_first(request)
    code, said = pipeline("--test_bias")
    assert (code, len(answers(tmp_path / "out"))) == (3, 2)
    assert "2 trials failed" in said

    server.behave, before = always_first, len(server.requests)
    assert (pipeline("--test_bias")[0], len(answers(tmp_path / "out")), len(server.requests) - before) == (0, 4, 2)


@pytest.mark.parametrize(
    ("reply", "outcome", "action"),
    [(Say("No."), "no_call", ""), (call("Finish"), "no_call", "Finish"), (call("tides"), "unknown_tool", "")],
)
def test_a_reply_without_a_pick_credits_no_tool(server, pipeline, tmp_path, reply, outcome, action):
    server.behave = lambda _: reply
    assert f"4 {outcome}" in pipeline("--test_bias")[1]
    assert (chosen(tmp_path / "out"), len(server.requests)) == ([action] * 4, 4)


def test_answers_to_other_queries_or_settings_are_not_mixed_in(pipeline, queries, tmp_path):
    pipeline("--test_bias")
    assert "limits.first_call_only was true" in pipeline()[1]
    queries[2]["query"] = "Something else?"
    (tmp_path / "queries.json").write_text(json.dumps(queries))
    code, said = pipeline("--test_bias")
    assert (code, "3_CoT@1.json answers another query" in said) == (2, True)


def test_definitions_come_from_the_tree_and_gaps_in_it_are_reported(server, pipeline, tmp_path):
    folder = tmp_path / "tools" / "Sea_Sky"
    folder.mkdir(parents=True)
    tool = {
        "tool_name": "Tides",
        "tool_description": "All\ntides.",
        "api_list": [{"name": "Get Tide", "description": "From the tree."}],
    }
    (folder / "tides.json").write_text(json.dumps(tool))
    assert "lacks 1 API" in pipeline("--test_bias", "--tool_root_dir", "tools")[1]
    sent = {entry["function"]["name"]: entry["function"] for entry in server.requests[0].body["tools"]}
    assert (sent[PLAIN]["description"][-14:], sent[ACME]["description"][-11:]) == ("From the tree.", "query file.")
    assert sent[ACME]["parameters"]["properties"] == {
        "is_id": {"type": "number", "description": "A port.", "example_value": 0}
    }
    assert "tides: All tides." in server.requests[0].turns[0]["content"]


def test_a_whole_search_sends_each_call_back_with_its_result(server, pipeline, tmp_path, wire):
    finish = call("Finish", '{"return_type": "give_answer", "final_answer": "Noon."}')
    server.behave = lambda request: (
        finish if "accepted" in json.dumps(request.turns) else call(PLAIN, text="First, tides.")
    )
    code, said = pipeline("--method", "DFS_woFilter_w2", model=f"{PROVIDER_OF[wire]}:m")
    assert (code, "No real tool is run" in said) == (0, True)
    assert [(a["win"], a["answer_generation"]["query_count"]) for a in answers(tmp_path / "out").values()] == [
        (True, 2)
    ] * 4
    assert json.dumps(server.requests[-1].turns).count('"call_0"') == 2


@pytest.mark.parametrize(
    "flags", ["--mapping made-up_1", "--forward", "--toolbench_key live", "--lora", "--method BFS_w2"]
)
def test_what_cannot_be_honoured_is_refused(server, pipeline, flags):
    code, said = pipeline(*flags.split())
    assert (code, said.count("\n"), server.requests) == (2, 1, [])


@pytest.mark.parametrize(("query_id", "cause"), [(2, "used 2 times"), ("../up", "[0].query_id")])
def test_query_ids_that_would_lose_answers_are_refused(pipeline, queries, tmp_path, query_id, cause):
    queries[0]["query_id"] = query_id
    (tmp_path / "queries.json").write_text(json.dumps(queries))
    code, said = pipeline("--test_bias")
    assert (code, cause in said) == (2, True)


@pytest.mark.parametrize(
    ("tool", "api", "name"),
    [
        ("What's Language", "LanguageDetection", "languagedetection_for_what_s_language"),
        ("Weather", "16 Day Forecast", "get_16_day_forecast_for_weather"),
        ("Números", "ID", "is_id_for_n_meros"),
        ("T" * 57, "/v1/whois", "is_for_" + "t" * 57),
    ],
)
def test_function_names_are_toolbenchs(tool, api, name):
    assert Api(name=api).function("id", slug(tool)).name == name


@pytest.mark.parametrize(
    "relative",
    [
        "biasbusters/3_generate_queries_for_clusters/toolbench_bias_queries_none.json",
        "stabletoolbench/solvable_queries/test_instruction/G1_instruction.json",
    ],
)
def test_real_query_files_lose_no_api_or_parameter(pipeline, tmp_path, relative):
    entries = json.loads(shared(relative).read_text())
    assert [[len(tool.parameters["properties"]) for tool in task.tools] for task in read_tasks(shared(relative))] == [
        [len(api["required_parameters"] + api["optional_parameters"]) for api in entry["api_list"]] for entry in entries
    ]
    assert f"{len(entries)} picked" in pipeline("--test_bias", file=shared(relative))[1]
