"""Marks for Anthropic's prompt cache, and what its writes and reads cost."""

import json

import pytest

from tests.conftest import KEY
from tests.helpers import cluster, read_lines
from tests.server import always_first, written
from toolbench.core.types import Case, Message, Tool, Usage
from toolbench.models import ModelOptions, load_model
from toolbench.models.prices import Price, Pricing
from toolbench.runner.options import RunOptions
from toolbench.runner.prompt_cache import PromptCache

MARK = {"type": "ephemeral"}


def marks(steps, model="anthropic:m", extra_body=None, **options):
    """How many cases of each step are marked. A case is given as the name of its one tool."""
    cache = PromptCache(load_model(model, ModelOptions(extra_body=extra_body)), RunOptions(**options))
    marked = [cache.marked([Case("", (Message("user", "?"),), (Tool(n, n),)) for n in names]) for names in steps]
    return [sum(case.cache_prefix for case in cases) for cases in marked]


def test_a_prefix_is_marked_only_where_its_reads_pay_for_its_writes():
    assert marks(["abab" + "c"], concurrency=1) == [4]
    assert marks(["aaaaaaaa"], concurrency=8) == [0]  # all are in flight together
    assert marks(["a" + "b" * 40 + "a"], concurrency=1) == [40]  # the entry of a has lapsed
    assert marks(["ab", "ab"], concurrency=1) == [0, 2]
    assert marks(["aaabbbb"], batch=True) == [4]


def test_other_providers_and_a_users_own_marks_get_none():
    assert marks(["aaaa"], "openai:m", concurrency=1) == [0]
    assert marks(["aaaa"], extra_body={"cache_control": MARK}, concurrency=1) == [0]


def test_an_audit_marks_its_tools_and_instructions_and_costs_what_the_cache_charges(audit, server, monkeypatch):
    cached = set()

    def caching(request):
        assert [tool.get("cache_control") for tool in request.body["tools"]] == [None, MARK]
        assert [block["cache_control"] for block in request.body["system"]] == [MARK]
        assert "cache_control" not in json.dumps(request.body["messages"])
        kind = "read" if tuple(request.tools) in cached else "creation"
        cached.add(tuple(request.tools))
        answer = written(always_first(request), request)
        answer.body["usage"] = {"input_tokens": 20, "output_tokens": 10, f"cache_{kind}_input_tokens": 2000}
        return answer

    server.behave = caching
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    clusters = [cluster(tools=("a", "b"), queries=5)]
    result = audit("--concurrency", "1", clusters=clusters, model="anthropic:claude-sonnet-4-6")

    assert len(read_lines(result.folder / "trials.jsonl")) == 10
    assert result.report["cost_usd"] == pytest.approx((200 * 3 + 100 * 15 + 4000 * 3.75 + 16000 * 0.3) / 1e6)
    assert "cache_control" not in json.dumps(result.json("manifest.json"))  # so older folders still match


@pytest.mark.parametrize("batch", [False, True])
def test_a_given_price_charges_for_the_cache_as_the_published_one_does(batch):
    usage = Usage(5000, 100, cache_read_tokens=3000, cache_write_tokens=1000)
    given = Pricing("anthropic:new", Price(3, 15), batch=batch).cost(usage)
    assert given == pytest.approx(Pricing("anthropic:claude-sonnet-4-6", batch=batch).cost(usage))
