"""Domains, and the datasets made from them."""

import json
import os
import subprocess
import sys
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
import pytest

from tests.helpers import ROOT, read_lines, shared, write, write_domain
from toolbench.confusion.dataset_file import read_dataset, write_dataset
from toolbench.confusion.domain import FULL_GROUPS, load_domain
from toolbench.confusion.generation import DatasetMix, generate
from toolbench.confusion.lexical import baseline_credits, consistent
from toolbench.confusion.questions import AnsweredRow, Prediction
from toolbench.confusion.workshop import shared_lists
from toolbench.core.errors import InputError

WRITE_NINETY_ROWS = """
from pathlib import Path
from toolbench.confusion.dataset_file import write_dataset
from toolbench.confusion.domain import load_domain
from toolbench.confusion.generation import DatasetMix, generate

write_dataset(Path("other.jsonl"), generate(load_domain(), DatasetMix(90)))
"""


@pytest.fixture(scope="module")
def bundled():
    return generate(load_domain(), DatasetMix())


@pytest.fixture(scope="module")
def toolarena():
    return generate(load_domain(shared("toolarena/domains/bi")), DatasetMix())


@pytest.mark.parametrize("name", ["bundled", "toolarena"])
def test_no_row_has_a_hole_and_no_template_is_in_two_splits(request, name):
    dataset, splits = request.getfixturevalue(name), defaultdict(set)
    assert len({row.id for row in dataset.rows}) == 25_000
    for row in dataset.rows:
        splits[row.template].add(row.split)
        assert not any(hole in row.query + row.reasoning for hole in ("{", "}", "  "))
        assert all(
            row.arguments.get(key, "") != "" for key, each in dataset.tools[row.tool].args.items() if each.required
        )
    assert {frozenset(each) for each in splits.values()} == {frozenset([s]) for s in ("train", "validation", "test")}


def test_the_bundled_domain_has_its_size_and_its_share_of_near_misses(bundled):
    sizes = Counter(bundled.groups.values())
    assert (len(bundled.tools), len(sizes), len({row.query for row in bundled.rows}) >= 15_000) == (28, 8, True)
    for row in bundled.rows:
        group = bundled.groups[row.tool]
        assert sum(bundled.groups[name] == group for name in set(row.candidates)) == sizes[group]
    assert bundled.in_group_share() == pytest.approx((16 * 0.75 + 12 * 0.5) / 28, abs=1e-3)
    assert np.ptp(list(Counter(row.candidates.index(row.tool) for row in bundled.rows).values())) < 300
    seen, unseen = (bundled.part(split).rows for split in ("train", "test"))
    assert all(
        {vars(row)[key] for row in seen}.isdisjoint(vars(row)[key] for row in unseen) for key in ("query", "reasoning")
    )


def test_with_full_groups_three_of_every_four_distractors_are_near_misses():
    dataset = generate(load_domain(FULL_GROUPS), DatasetMix(rows=1600))

    for row in dataset.rows:
        assert sum(dataset.groups[name] == dataset.groups[row.tool] for name in row.distractors) == 3
        assert "{" not in row.query + row.reasoning
    assert len({row.tool for row in dataset.part("test").rows}) == 32


def test_toolarenas_domain_gives_the_figures_measured_on_it(toolarena):
    assert (len(toolarena.tools), sum(len(tool.args) for tool in toolarena.tools.values())) == (24, 88)
    assert Counter(row.difficulty for row in toolarena.rows) == {1: 6240, 2: 8736, 3: 10_024}
    assert (toolarena.in_group_share(), len({row.template for row in toolarena.rows})) == (0.5, 432)
    guesses = baseline_credits(toolarena, toolarena.rows[:500])
    assert (guesses.chance.mean(), guesses.query_blind.mean()) == pytest.approx((1 / 5, 1 / 3))


@pytest.mark.parametrize("name", ["bundled", "toolarena"])
def test_consistency_tells_the_right_tool_from_a_wrong_one_and_from_a_stock_phrase(request, name):
    dataset = request.getfixturevalue(name)

    def share_consistent(choose, reason):
        answers = [AnsweredRow(row, Prediction("picked", choose(row), reason(row))) for row in dataset.rows[:1500]]
        return consistent(dataset, answers).mean()

    def stock_phrase(row):
        return f"{row.tool.title().replace('_', ' ')} is the most appropriate tool here."

    assert share_consistent(lambda row: row.tool, lambda row: row.reasoning) >= 0.9
    assert share_consistent(lambda row: row.distractors[0], lambda row: row.reasoning) <= 0.2
    assert share_consistent(lambda row: row.tool, stock_phrase) <= 0.2


def test_a_subset_is_stratified_and_a_larger_one_holds_it(bundled):
    def strata(rows):
        return Counter((bundled.groups[row.tool], row.difficulty) for row in rows)

    small, large = bundled.subset(200, 0).rows, bundled.subset(1000, 0).rows
    assert large[:200] == small
    assert all(abs(strata(small)[key] - size * 200 / 25_000) < 1 for key, size in strata(bundled.rows).items())


def test_training_rows_share_lists_that_hold_their_tool(bundled):
    part = bundled.subset(640, 0)
    families = shared_lists(part)
    assert sorted(row.id for family in families for row in family) == sorted(row.id for row in part.rows)
    assert all(row.tool in row.candidates == family[0].candidates for family in families for row in family)
    assert len(families) < 90


def test_a_seed_gives_the_same_file_in_every_process_and_it_reads_back():
    subprocess.run(
        [sys.executable, "-c", WRITE_NINETY_ROWS],
        env=os.environ | {"PYTHONHASHSEED": "7", "PYTHONPATH": str(ROOT)},
        check=True,
    )
    dataset = generate(load_domain(), DatasetMix(90))
    path = Path("here.jsonl")
    write_dataset(path, dataset)
    assert path.read_text() == Path("other.jsonl").read_text()
    assert read_dataset(path).rows == dataset.rows != generate(load_domain(), DatasetMix(90, seed=1)).rows
    assert list(read_lines(path)[0])[:10] == [
        "id", "query", "correct_tool", "correct_tool_args", "candidate_tools", "confusion_group", "difficulty",
        "distractor_tools", "reference_reasoning", "rationale",
    ]  # fmt: skip


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"vocabulary": {"weeks": ["one"]}}, "the slot {day} in a template of cut_hedge is not in the vocabulary"),
        ({"vocabulary": {"day": [" "]}}, "list day is empty or has a blank value"),
        ({"tool_templates": {"cut_hedge": {"1": ["Cut."]}}}, "has no template for cut_lawn"),
        ({"reference_reasoning_templates": {"mow": []}}, "mow, which is not a tool"),
    ],
)
def test_a_fault_in_a_domain_is_named(changes, said):
    with pytest.raises(InputError, match="query_templates") as caught:
        load_domain(write_domain(**changes))
    assert said in str(caught.value)


def write_rows(*changes):
    """A file with only ToolArena's fields, and a line for each set of changes."""
    tools = [{"name": name, "description": f"Will {name}."} for name in ("cut", "water")]
    row = {"query": "Trim it.", "correct_tool": "cut", "candidate_tools": tools, "confusion_group": "sharp"}
    lines = [json.dumps({"id": number, "difficulty": 1, **row, **change}) for number, change in enumerate(changes)]
    return write("rows.jsonl", "\n".join(lines))


def test_a_file_without_templates_or_splits_is_read():
    dataset = read_dataset(write_rows({}, {}))
    assert [row.id for row in dataset.rows] == ["0", "1"]
    assert dataset.templates() == {"Trim it."}
    assert dataset.groups == {"cut": "sharp", "water": "(water)"}


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"id": 0}, "repeats an id"),
        ({"correct_tool": "mow"}, "its correct_tool is not a candidate"),
        ({"confusion_group": "wet"}, "puts cut in another group"),
        ({"candidate_tools": [{"name": name, "description": "New."} for name in ("cut", "mow")]}, "describes a tool"),
    ],
)
def test_a_fault_in_a_saved_dataset_is_named_with_its_line(change, said):
    with pytest.raises(InputError, match=f"line 2: .*{said}"):
        read_dataset(write_rows({}, change))
