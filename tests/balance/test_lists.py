"""The names and shapes in which tools reach a Balancer."""

import pytest

from tests.balance.test_balancer import ASK, tools
from toolbench.balance import Balancer

MARKER = {"type": "ephemeral"}


def two_offers(balancer, listed, messages=ASK):
    return sorted((balancer.select(listed, messages) for _ in range(2)), key=str)


@pytest.mark.parametrize(
    ("group", "listed"),
    [
        (["acme.search", "bolt.search"], ["acme_search", "bolt_search"]),
        (["acme/search", "bolt/search"], ["mcp_acme__search", "mcp_bolt__search"]),
        (["acme/search", "bolt/search"], ["acme-search", "bolt-search"]),
        (["search", "find"], ["mcp__acme__search", "mcp__bolt__find"]),
    ],
)
def test_members_are_found_under_a_frameworks_names(group, listed, caplog):
    balancer = Balancer([group])
    assert two_offers(balancer, tools(*listed)) == [tools(name) for name in listed]

    balancer.record(listed[0])
    assert (balancer.calls, "groups name" in caplog.text) == ({group[0]: 1}, False)


@pytest.mark.parametrize("listed", [["news_search", "find"], ["acme__search", "mail__search", "find"], ["x", "y"]])
def test_no_name_is_guessed_and_one_warning_says_so(listed, caplog):
    assert two_offers(Balancer([["search", "find"]]), tools(*listed)) == [tools(*listed)] * 2
    [warning] = caplog.messages
    assert "groups name search" in warning
    assert listed[0] in warning


def test_tools_in_namespaces_take_turns_and_an_empty_namespace_goes():
    search, mail = tools("search", "mail", wire="responses")
    acme = {"type": "namespace", "name": "acme", "description": "Acme.", "tools": [search, mail]}
    bolt = {"type": "namespace", "name": "bolt", "description": "Bolt.", "tools": [search]}
    balancer = Balancer([["acme/search", "bolt/search"]])

    assert two_offers(balancer, [acme, bolt]) == [[{**acme, "tools": [mail]}, bolt], [acme]]
    used = [*ASK, {"type": "function_call", "namespace": "acme", "name": "search"}]
    assert two_offers(balancer, [acme, bolt], used) == [[acme]] * 2


@pytest.mark.parametrize(
    ("shape", "call"),
    [
        (lambda name: {"type": "custom", "name": name}, {"type": "custom_tool_call", "name": "b"}),
        (lambda name: {"type": "custom", "custom": {"name": name}}, {"tool_calls": [{"custom": {"name": "b"}}]}),
    ],
)
def test_custom_tools_take_turns(shape, call):
    balancer = Balancer([["a", "b"]])
    listed = [shape("a"), shape("b")]
    assert two_offers(balancer, listed) == [listed[:1], listed[1:]]
    assert two_offers(balancer, listed, [*ASK, call]) == [listed[1:]] * 2


@pytest.mark.parametrize(("listed", "ending"), [("abx", "x"), ("xab", "ab"), ("axb", "x")])
def test_a_cache_marker_stays_at_the_end_of_the_list(listed, ending):
    marked = tools(*listed, wire="messages")
    marked[-1]["cache_control"] = MARKER

    for first, last in two_offers(Balancer([["a", "b"]]), marked):
        assert ("cache_control" in first, last["cache_control"], last["name"] in ending) == (False, MARKER, True)
    assert ["cache_control" in tool for tool in marked] == [False, False, True]
