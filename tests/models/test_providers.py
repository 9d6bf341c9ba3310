"""What is sent to each provider, and with which key."""

import json
import re

import pytest

from tests.helpers import cluster
from tests.server import Raw, call, error
from toolbench.core.errors import InputError, RequestError
from toolbench.core.types import Case, Message, Tool, Usage
from toolbench.formats.wire.schemas import GEMINI
from toolbench.models import ModelOptions, load_model
from toolbench.models.hosted.providers import PROVIDERS

CASE = Case(
    "c", (Message("system", "Use a tool."), Message("user", "Tide?")), (Tool("a", "tide_a"), Tool("b", "tide_b"))
)
TANGLED = {
    "type": "object",
    "properties": {"route": {"$ref": "#/$defs/Leg"}, "max-wait": {"anyOf": [{"type": "integer"}, {"const": "never"}]}},
    "required": ["route", "max-wait"],
    "$defs": {
        "Leg": {"type": "object", "properties": {"port": {"type": ["string", "null"]}, "next": {"$ref": "#/$defs/Leg"}}}
    },
}


def ask(server, provider, key="a-key", **options):
    return load_model(f"{provider}:m", ModelOptions(base_url=server.url, **options), key=key).reply(CASE)


@pytest.mark.parametrize("provider", PROVIDERS)
def test_nothing_optional_is_sent_unless_asked(server, provider):
    assert ask(server, provider).calls[0].name == "tide_a"
    expected = {"openai": {"input", "store"}, "anthropic": {"messages", "system", "max_tokens"}}.get(
        provider, {"messages"}
    )
    assert server.requests[0].body.keys() == {"model", "tools", *expected}


def test_openai_gets_strict_and_store_off(server):
    ask(server, "openai")
    body = server.requests[0].body
    assert (body["store"], [tool["strict"] for tool in body["tools"]]) == (False, [False, False])


@pytest.mark.parametrize(
    ("provider", "effort", "expected"),
    [
        ("openai", "low", {"max_output_tokens": 99, "reasoning": {"effort": "low"}}),
        ("anthropic", "low", {"max_tokens": 99, "output_config": {"effort": "low"}}),
        ("gemini", "low", {"max_tokens": 99, "reasoning_effort": "low"}),
        ("deepseek", "none", {"max_tokens": 99, "thinking": {"type": "disabled"}}),
        ("qwen", "none", {"max_tokens": 99, "enable_thinking": False}),
    ],
)
def test_settings_are_sent_and_recorded(server, audit, monkeypatch, provider, effort, expected):
    monkeypatch.setenv(PROVIDERS[provider].key_variables[0], "a-key")
    flags = ["--temperature", 0, "--max-tokens", 99, "--reasoning-effort", effort, "--extra-body", '{"user": "x"}']
    result = audit(*flags, "--limit", 1, model=f"{provider}:m")
    assert result.report["model"]["sent"] == {"temperature": 0, "user": "x", **expected}
    assert result.report["model"]["sent"].items() <= server.requests[0].body.items()


@pytest.mark.parametrize("provider", PROVIDERS)
def test_a_host_gets_its_own_key_and_no_other(server, monkeypatch, provider):
    for row in PROVIDERS.values():
        monkeypatch.setenv(row.key_variables[-1], f"secret-{row.name}")
    for name in ("OPENAI_ORG_ID", "OPENAI_PROJECT_ID", "OPENAI_ADMIN_KEY"):
        monkeypatch.setenv(name, "secret-openai")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Proxy-Key: secret-openai\nauthorization: Bearer secret-openai")
    ask(server, provider, key=None)
    assert set(re.findall(r"secret-(\w+)", json.dumps(server.requests[0].headers))) == {provider}


def test_a_local_server_needs_no_key_and_gets_none(server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "secret")
    ask(server, "compat", key=None)
    assert "authorization" not in server.requests[0].headers


def test_openais_address_variable_moves_only_openai(server, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    assert load_model("openai:m").location == server.url
    assert load_model("deepseek:m").location == "https://api.deepseek.com"


def test_another_providers_host_is_refused():
    with pytest.raises(InputError, match="deepseek's host"):
        load_model("openai:m", ModelOptions(base_url="https://api.deepseek.com/v1"))


def test_secrets_in_an_address_are_not_recorded():
    model = load_model("compat:m", ModelOptions(base_url="http://me:hunter2@127.0.0.1:9/v1/?key=hunter2"))
    assert model.location == "http://127.0.0.1:9/v1"


def test_a_missing_key_names_the_variable(audit):
    result = audit(model="gemini:m")
    assert (result.code, result.folder.exists()) == (2, False)
    assert "GEMINI_API_KEY" in result.err


def test_a_tangled_schema_is_sent_unchanged_where_that_is_allowed(server, audit, wire):
    tool = {"id": "v/a", "name": "a", "parameters": TANGLED}
    result = audit("--ordering", "none", clusters=[cluster(tools=[tool, "b"], queries=1)])
    sent = server.requests[0].body["tools"][0]
    assert (sent.get("input_schema") or sent.get("function", sent)["parameters"]) == TANGLED
    assert result.report["notes"] == []


def test_gemini_gets_an_inlined_schema_and_the_change_is_reported(server, audit, monkeypatch):
    monkeypatch.setenv("GEMINI_KEY", "a-key")
    server.behave = lambda _: call("a", '{"max_wait": 3}')
    tool = {"id": "v/a", "name": "a", "parameters": TANGLED}
    result = audit("--ordering", "none", model="gemini:m", clusters=[cluster(tools=[tool, "b"], queries=1)])
    assert server.requests[0].body["tools"][0]["function"]["parameters"] == {
        "type": "object",
        "properties": {
            "route": {
                "type": "object",
                "properties": {"port": {"type": "string", "nullable": True}, "next": {"type": "object"}},
            },
            "max_wait": {"anyOf": [{"type": "integer"}, {"type": "string", "enum": ["never"]}]},
        },
        "required": ["route", "max_wait"],
    }
    assert "v/a ('max-wait' sent as 'max_wait')" in result.report["notes"][0]
    assert result.trials[0]["replies"][0]["calls"][0]["arguments"] == {"max-wait": 3}


def test_anthropic_gets_no_alternatives_at_the_root():
    by_port = {"properties": {"port": {"type": "string"}, "day": {}}, "required": ["port", "day"]}
    by_place = {"properties": {"place": {"type": "string"}, "day": {}}, "required": ["place", "day"]}
    tool = Tool("a", "a", "", {"oneOf": [by_port, by_place]})
    model = load_model("anthropic:m")
    schema = model.request(Case("c", CASE.messages, (tool,)))["tools"][0]["input_schema"]
    assert (schema.keys(), schema["required"]) == ({"type", "properties", "required"}, ["day"])
    assert schema["properties"].keys() == {"port", "place", "day"}
    assert "1 schema had to be changed" in model.notes([tool])[0]


def test_references_that_multiply_are_cut_off():
    levels = {f"L{n}": {"properties": {key: {"$ref": f"#/$defs/L{n + 1}"} for key in "abcdefgh"}} for n in range(30)}
    assert len(json.dumps(GEMINI.adapt({"$ref": "#/$defs/L0", "$defs": levels})[0])) < 100_000


@pytest.mark.parametrize(
    ("answer", "remedy"),
    [
        (Raw(400, [{"error": {"code": 400, "message": "API key not valid.", "status": "INVALID_ARGUMENT"}}]), "stop"),
        (Raw(429, [{"error": {"code": 429, "message": "You exceeded your quota; check billing."}}]), "slow_down"),
        (error(400, "invalid_request_error", "Your credit balance is too low"), "stop"),
        (error(429, "rate_limit_error", error_code="ramp_limit_exceeded"), "slow_down"),
        (error(400, "exceed_context_size_error"), "skip"),
        (Raw(200, {"choices": [{"message": {}, "finish_reason": "insufficient_system_resource"}]}), "retry"),
    ],
)
def test_each_providers_way_of_failing_is_understood(server, answer, remedy):
    server.behave = lambda _: answer
    with pytest.raises(RequestError) as raised:
        ask(server, "gemini")
    assert raised.value.remedy == remedy


def test_geminis_filtered_call_is_malformed_and_its_thinking_is_counted(server):
    choice = {"finish_reason": "function_call_filter: MALFORMED_FUNCTION_CALL"}
    usage = {"prompt_tokens": 100, "completion_tokens": 5, "total_tokens": 405}
    server.behave = lambda _: Raw(200, {"choices": [choice], "usage": usage})
    reply = ask(server, "gemini")
    assert (reply.ending, reply.usage) == ("malformed", Usage(100, 305))


def test_anthropics_cached_tokens_are_part_of_the_input(server):
    usage = {"input_tokens": 10, "cache_read_input_tokens": 500, "cache_creation_input_tokens": 40, "output_tokens": 7}
    server.behave = lambda _: Raw(200, {"content": [], "usage": usage})
    assert ask(server, "anthropic").usage == Usage(550, 7, 500, 40)


def test_a_slow_reply_times_out_and_is_retried(server):
    server.delay = 1
    with pytest.raises(RequestError, match="no answer") as raised:
        ask(server, "compat", timeout=0.05)
    assert raised.value.remedy == "retry"
