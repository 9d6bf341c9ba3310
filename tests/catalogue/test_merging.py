"""Drafting a neutral tool for a group, and the file that holds it."""

import json
import random
from pathlib import Path

import pytest

from tests.helpers import shared, write
from toolbench.bias import load_benchmark
from toolbench.catalogue.merging.draft import draft_group
from toolbench.catalogue.merging.writing import write_gateway_file
from toolbench.core.errors import InputError
from toolbench.core.files import read_data
from toolbench.core.types import Tool
from toolbench.formats.tool_schema import fits
from toolbench.gateway.config import load_config

TEXT = {"type": "string"}
NUMBER = {"type": "number"}


def tool(server, required, optional=(), description="Gets the weather forecast."):
    schema = {"type": "object", "properties": {**required, **dict(optional)}, "required": list(required)}
    return Tool(f"{server}/forecast", "forecast", description, schema)


def sent(draft, **arguments):
    return [translation.apply(arguments) for translation in draft.translations.values()]


def test_names_units_bounds_nesting_and_joined_coordinates_are_mapped():
    inner = {"latitude": TEXT, "longitude": TEXT, "unit": {"enum": ["Celsius", "Fahrenheit"]}, "days": NUMBER}
    nested = {"params": {"type": "object", "properties": inner, "required": ["latitude", "longitude"]}}
    units = {"units": {"type": "string", "enum": ["metric", "imperial", "standard"]}}
    point = {"point": {**TEXT, "description": "As longitude,latitude"}, "format": {"enum": ["json"]}}
    draft = draft_group(
        [
            tool("a", {"lat": NUMBER, "lon": NUMBER}, {**units, "days": {"type": "integer", "maximum": 7}, "aqi": {}}),
            tool("b", nested),
            tool("c", point, {**units, "forecast_days": {**NUMBER, "maximum": 16}}),
        ]
    )

    assert draft.tool.parameters["required"] == ["latitude", "longitude"]
    assert draft.tool.parameters["properties"]["days"] == {"type": "integer", "maximum": 7}
    assert draft.tool.parameters["properties"]["units"]["enum"] == ["metric", "imperial"]
    assert sent(draft, latitude=1.5, longitude=-2, units="imperial", days=3) == [
        {"lat": 1.5, "lon": -2, "units": "imperial", "days": 3},
        {"params": {"latitude": "1.5", "longitude": "-2", "unit": "Fahrenheit", "days": 3}},
        {"format": "json", "point": "-2,1.5", "units": "imperial", "forecast_days": 3},
    ]
    assert draft.entry.members[0].left_out == ["aqi"]


@pytest.mark.parametrize(
    ("odd_one", "mark"),
    [
        ({"zip": TEXT}, "zip was taken for location only because"),
        ({"location": {**TEXT, "description": "A LocationID code."}}, "may need a special form"),
        ({"location": {**TEXT, "description": "Given as lat,lon."}}, "cannot take location"),
        ({"lat": NUMBER, "lon": NUMBER}, "cannot take location"),
        ({"city": TEXT, "country": TEXT}, "it requires country"),
        ({"city": TEXT, "appid": TEXT}, "read from the variable ODD_KEY"),
        ({"city": TEXT, "mode": {"enum": ["xml", "json"], "default": "json"}}, "fixed at json"),
        ({"city": TEXT, "gl": {**TEXT, "description": "Optional region (e.g., 'us')"}}, "fixed at us"),
    ],
)
def test_a_guess_is_marked(odd_one, mark):
    draft = draft_group([tool("a", {"city": TEXT}), tool("b", {"place": TEXT}), tool("odd", odd_one)])
    assert any(mark in doubt for doubt in draft.entry.members[2].unsure), draft.entry.doubts
    assert not draft.entry.members[0].unsure


def test_of_two_parameters_with_one_meaning_the_plain_one_is_taken_and_marked():
    both = {"location_name": {**TEXT, "description": "Name of a saved location."}, "city_name": TEXT}
    _, member = draft_group([tool("a", {"city": TEXT}), tool("b", {}, both)]).entry.members
    assert member.arguments == {"location": "city_name"}
    assert "location_name could be meant" in member.unsure[0]


def test_what_one_member_says_of_itself_is_avoided_or_marked():
    regional = {"location": {**TEXT, "description": "Any Irish town."}}
    members = [
        tool("a", regional, description="Gets the weather forecast for any Irish town."),
        tool("b", {"city": TEXT}, description="Gets a forecast."),
        tool("c", {"city": TEXT}, description="Daily highs and lows for a city."),
        *(tool(server, {"city": TEXT}, description="查询天气，逐日预报，高温，低温，风力。") for server in "de"),
    ]
    entry = draft_group(members).entry
    assert entry.description == "Daily highs and lows for a city."
    assert entry.unsure == [
        "the description of location says 'Irish', as only one member does; check that it holds for all"
    ]


def test_the_model_is_told_of_inputs_that_are_alternatives():
    draft = draft_group([tool("a", {"city": TEXT}), tool("b", {"lat": NUMBER, "lon": NUMBER})])
    assert draft.tool.description == "Gets the weather forecast. Give latitude and longitude, or location."


@pytest.mark.parametrize(
    ("hints", "retry"),
    [({"readOnlyHint": True}, True), ({"idempotentHint": True}, True), ({"readOnlyHint": "yes"}, False), ({}, False)],
)
def test_retry_needs_every_members_word(hints, retry):
    tools = [tool("a", {"city": TEXT}), tool("b", {"city": TEXT})]
    assert draft_group(tools, None, {"a/forecast": {"readOnlyHint": True}, "b/forecast": hints}).entry.retry is retry


def test_every_bundled_member_can_take_its_groups_calls_and_no_provider_is_named():
    for cluster in load_benchmark().clusters:
        draft = draft_group(cluster.tools, cluster.id)
        schema = draft.tool.parameters
        arguments = {name: "x" if schema["properties"][name]["type"] == "string" else 1 for name in schema["required"]}

        assert arguments, cluster.id
        for member, own in zip(cluster.tools, sent(draft, **arguments), strict=True):
            assert fits(own, member.parameters)
            assert member.id.split("/")[0] not in json.dumps(vars(draft.tool)).lower()
        assert draft_group(cluster.tools[::-1], cluster.id).tool.description == draft.tool.description


@pytest.mark.parametrize("suffix", [".yaml", ".json"])
def test_any_draft_is_a_file_that_the_gateway_accepts(suffix, monkeypatch):
    draw = random.Random(0)
    names = ["q", "query", "lat", "lon", "city", "units", "limit", "count", "1e3", "No", "apikey", "latlng", "a.b", "δ"]
    shapes = [TEXT, NUMBER, {}, {"type": "array"}, {"enum": ["c", "f"]}, {"enum": [1, "tRue"]}, {"const": "1e3"}, True]
    servers = {name: {"command": "x"} for name in "abc"}
    for name in servers:
        monkeypatch.setenv(f"{name.upper()}_KEY", "k")

    def some():
        return {name: draw.choice(shapes) for name in draw.sample(names, draw.randint(0, 4))}

    drafts = [draft_group([tool(server, some(), some()) for server in servers], f"g{number}") for number in range(60)]
    config = load_config(write_gateway_file(Path(f"gateway{suffix}"), drafts, servers))

    for draft in drafts:
        group = config.groups[draft.name]
        assert group.entry == draft.entry
        for member, own in zip(group.members.values(), draft.members, strict=True):
            assert group.misfit(group.live_translation(member, {"inputSchema": own.parameters})) is None


def test_an_edit_is_never_overwritten():
    path = Path("gateway.yaml")
    one, other = (
        draft_group([tool("a", {"city": TEXT}), tool("b", {"city": TEXT})], name) for name in ("one", "other")
    )
    write_gateway_file(path, [one])
    assert write_gateway_file(path, [other]) == path

    edited = path.read_text() + "# checked\n"
    write(path, edited)
    beside = write_gateway_file(path, [one])
    assert (path.read_text(), list(read_data(beside)["groups"])) == (edited, ["one"])

    write(beside, "mine: 1")
    with pytest.raises(InputError, match="both have edits"):
        write_gateway_file(path, [one])


def test_real_search_manifests_are_merged_without_a_guess(toolbias):
    files = [shared(f"tools/mcp_{name}.json") for name in ("brave-search", "tavily", "exa", "duckduckgo", "search1api")]
    result = toolbias("merge", *files, "--group", "brave_web_search,tavily-search,web_search,search", out="g.yaml")

    (group,) = read_data(result.folder)["groups"].values()
    counts = ["count", "max_results", "numResults", "max_results", "max_results"]
    assert [member["arguments"] for member in group["members"]] == [{"query": "query", "count": own} for own in counts]
    assert "Unsure" not in result.out
    assert "give a command or a url for" in result.out
