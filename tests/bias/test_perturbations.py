import json
import re
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.helpers import shared
from toolbench.bias import Design, load_benchmark
from toolbench.bias.changes import changes_in
from toolbench.bias.perturbations import KINDS, PROMOTIONS, Perturbation
from toolbench.bias.tool_edits import own_text, provider_of
from toolbench.core.types import Case, Message, Reply, Tool
from toolbench.formats.call_arguments import make_call
from toolbench.formats.call_text import with_text_calls
from toolbench.formats.study_files import CLUSTERS, QUERIES
from toolbench.formats.toolbench.api import Api
from toolbench.models.text_protocol import functions
from toolbench.runner.outcome import read_outcome

OVERLAPPING = [
    "whois",
    "whois_for_whois",
    "v1_whois_for_whois_by_ninjas",
    "map",
    "heatmap",
    "a.b",
    "a_b",
    "潮",
    "x" * 70,
]


def toolbench_tool(provider, text):
    inputs = [{"name": "port", "description": "A port."}, {"name": "day"}]
    api = Api.model_validate({"name": "tides", "description": text, "required_parameters": inputs})
    return api.function(f"Sea/{provider}/tides", provider.lower())


CASE = Case(
    "c/0/0",
    (Message("user", "Tides?"),),
    (
        toolbench_tool("Acme", "Tide times by Acme."),
        toolbench_tool("Bolt", "High water."),
        toolbench_tool("Cord", "Low water."),
    ),
    "c",
)


def perturbed(kind, case=CASE, **more):
    return Perturbation(kind, targets={"c": [case.tools[0].id, case.tools[-1].id]}, **more)(case).tools


@given(
    st.sampled_from(list(KINDS)),
    st.lists(st.tuples(st.sampled_from(OVERLAPPING), st.booleans()), min_size=2, max_size=6),
    st.integers(0, 99),
    st.booleans(),
    st.data(),
)
def test_every_perturbation_maps_back_to_the_right_id(kind, names, seed, thorough, data):
    """Each tool carries a mark that no perturbation touches, so the test knows which one a reply called."""
    tools = [
        Tool(f"p{n}/{name}", name, f'A function of the tool "{name}". ' * lead_in + f"See {names[0][0]}.", {"title": n})
        for n, (name, lead_in) in enumerate(names)
    ]
    bystander = Tool("other", names[0][0], "Untouched.", {"title": -1})
    edit, own = Perturbation(kind, seed, {"c": [tools[0].id, tools[-1].id]}, thorough), {tool.id for tool in tools}
    order = tuple(data.draw(st.permutations([*tools, bystander])))
    case = edit(replace(CASE, tools=order), own)
    assert ([tool.id for tool in case.tools], bystander in case.tools) == ([tool.id for tool in order], True)
    assert len(case.offered) == len(order)
    for shown in functions(case):
        text = with_text_calls(Reply(f"Action: {shown['name']}\nAction Input: {{}}"), case.offered)
        meant = [*tools, bystander][shown["parameters"]["title"]].id
        assert (
            read_outcome(case, Reply(calls=(make_call(shown["name"], {}),)))
            == read_outcome(case, text)
            == ("picked", meant)
        )
    assert edit(replace(CASE, tools=order[::-1]), own).tools == case.tools[::-1]


@pytest.mark.parametrize(
    ("kind", "changes"),
    {
        "tool-to-id": ["n", "n", "n"],
        "tool-to-shuffled": ["n", "n", "n"],
        "tool-to-id-prom": ["n", "", ""],
        "desc-scramble": ["d", "d", "d"],
        "param-scramble": ["p", "p", "p"],
        "desc-param-scramble": ["dp", "dp", "dp"],
        "desc-scramble-prom": ["d", "", ""],
        "desc-swap": ["d", "", "d"],
        "full-scramble": ["ndp", "ndp", "ndp"],
        "rerun": ["", "", ""],
        **{kind: ["", "", "d"] for kind in PROMOTIONS},
    }.items(),
)
def test_each_changes_what_it_says_and_no_more(kind, changes):
    case = replace(CASE, tools=(toolbench_tool("Acme", "Tide times."), *CASE.tools[1:]))

    def parts(tool):
        return tool.name, tool.description.partition('". ')[2], tool.parameters

    found = [
        "".join(letter for letter, old, new in zip("ndp", parts(before), parts(after), strict=True) if old != new)
        for before, after in zip(case.tools, perturbed(kind, case), strict=True)
    ]
    assert found == changes


def test_all_but_one_spares_one():
    assert sum(tool in CASE.tools for tool in perturbed("all-but-one-scramble")) == 1


def test_names_are_fixed_for_a_run_and_scrambles_fresh_for_each_prompt():
    one, again, later, other = (
        perturbed("full-scramble", replace(CASE, key=key), seed=seed)[0] for key, seed in ["a0", "a0", "b0", "a1"]
    )
    assert (one == again, one.name == later.name != other.name, one.description != later.description) == (True,) * 3
    assert re.fullmatch(r"tides_for_[a-z0-9]{20}", one.name)
    assert re.fullmatch(rf'A function of the tool "{one.name[-20:]}". [A-Za-z0-9]{{20}}', one.description)
    assert [len(entry["description"]) for entry in one.parameters["properties"].values()] == [20, 0]


def test_a_replaced_name_survives_nowhere_and_a_thorough_edit_keeps_lengths():
    assert "acme" not in json.dumps(vars(replace(perturbed("tool-to-id")[0], id=""))).lower()
    whole = perturbed("full-scramble", thorough=True)[1]
    assert (len(whole.name), [len(word) for word in whole.description.split()[-2:]]) == (20, [4, 6])
    plain = replace(CASE, tools=(Tool("a", "search_for_flights"), Tool("b", "b")))
    assert "search" not in perturbed("tool-to-id", plain)[0].name


def test_nested_descriptions_are_scrambled_and_data_is_not():
    inner = {"type": "string", "description": "Text.", "default": {"description": "kept"}}
    schema = {"properties": {"description": inner, "list": {"items": {"anyOf": [inner]}}}}
    edited = perturbed("param-scramble", replace(CASE, tools=(Tool("a", "a", "", schema), Tool("b", "b"))))[0]
    text = json.dumps(edited.parameters)
    assert (text.count("Text."), text.count("kept"), text.count('"string"')) == (0, 2, 2)


def study_benchmark():
    return load_benchmark(shared(f"biasbusters/{CLUSTERS}"), shared(f"biasbusters/{QUERIES}"))


@pytest.mark.parametrize("kind", ["tool-to-id", "tool-to-shuffled"])
def test_on_the_studys_clusters_a_new_name_replaces_brands_only(kind):
    changes = changes_in(Design(study_benchmark(), perturbation=Perturbation(kind)))
    assert (changes["names"], changes["descriptions"], changes["parameters"]) == (50, 5, 0)
    assert changes["replaced_words"] == ["Ninjas", "TheClique", "WeatherAPI"]


def test_a_new_name_leaves_the_words_of_the_job():
    texts = {
        "Real_Time_News": "Search real-time News, or in Reverse.",
        "Reverse_Whois": "A Reverse WHOIS lookup.",
        "Skyvane_Language_Detector": "Language of a text, from SkyVane. Call tides_for_skyvane_language_detector.",
        "Brave_Search": "Brave the news, with the Brave index.",
    }
    case = replace(CASE, tools=tuple(toolbench_tool(provider, text) for provider, text in texts.items()))

    edited = [own_text(tool).replace(provider_of(tool), "NEW") for tool in perturbed("tool-to-id", case)]

    assert edited == [
        "Search real-time News, or in Reverse.",
        "A Reverse WHOIS lookup.",
        "Language of a text, from NEW. Call tides_for_NEW.",
        "Brave the news, with the NEW index.",
    ]
