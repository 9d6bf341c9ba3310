"""The Python interfaces of confusion, cost and agents give what their commands give, and share their folders."""

import json
import re

import nbformat
import pytest

from tests.cli.test_agent import WORLD, always_brest
from tests.confusion.test_command import SMALL, knows, offered, says
from tests.cost.test_command import BUNDLED, oracle
from tests.helpers import ROOT, write, write_domain
from tests.server import error
from toolbench import confusion
from toolbench.agents import run_agents
from toolbench.core.errors import IncompleteError, InputError
from toolbench.cost import Configuration, run_cost
from toolbench.models import ModelOptions, load_model
from toolbench.models.prices import Price


@pytest.fixture
def model(server):
    return load_model("compat:m", ModelOptions(base_url=server.url))


@pytest.fixture
def command(toolbias, server):
    """Gives the report of a command that should find nothing left to ask."""

    def run(*arguments):
        server.requests.clear()
        result = toolbias(*arguments, "--model", "compat:m", "--base-url", server.url, "--no-figures")
        assert (result.code, server.requests) == (0, [])
        return result.report

    return run


def as_stored(report):
    return json.loads(json.dumps(report))


def test_confusion_extends_a_sample_and_scores_it_as_the_command_does(server, model, command):
    dataset = confusion.make_dataset(write_domain(), rows=120, candidates=3)
    server.behave = knows

    confusion.predict(model, confusion.sample_dataset(dataset, 4, split="test"), "run")
    predictions = confusion.predict(model, confusion.sample_dataset(dataset, 6, split="test"), "run")

    assert [each["predicted_tool"] == each["correct_tool"] for each in predictions] == [True] * 6
    assert len(server.requests) == 6
    assert as_stored(confusion.evaluate("run")) == command("confusion", "garden", *SMALL, "--limit", 6)


def test_a_saved_dataset_loads_as_it_was():
    dataset = confusion.make_dataset(write_domain(), rows=12, candidates=3, seed=5)
    confusion.save_dataset(dataset, "rows.jsonl")
    assert confusion.load_dataset("rows.jsonl").rows == dataset.rows


def test_predictions_are_never_given_with_rows_missing(server, model):
    dataset = confusion.make_dataset(write_domain(), rows=4, candidates=3)
    server.behave = lambda request: knows(request) if request.number else error(400)
    with pytest.raises(IncompleteError, match="1 row got no reply"):
        confusion.predict(model, dataset, "run")


def test_the_confusion_notebook_runs_with_a_scripted_model_in_place_of_its_own(server):
    server.behave = lambda request: says(offered(request)[0])
    notebook = nbformat.read(ROOT / "docs" / "confusion.ipynb", 4)
    code = "\n".join(cell.source for cell in notebook.cells if cell.cell_type == "code")
    scripted = re.sub(r"load_model\(.*", f'load_model("compat:m", ModelOptions(base_url="{server.url}"))', code)
    assert scripted != code

    names = {}
    exec(scripted, names)

    assert names["report"]["rows"] == len(server.requests)
    assert names["report"]["dataset"]["in_group_share"] == 0.75


def test_cost_ranks_as_the_command_does(server, model, command):
    server.behave = oracle(BUNDLED)
    other = load_model("compat:dear", ModelOptions(base_url=server.url))
    configurations = [Configuration("compat:m", model, Price(1, 2)), Configuration("dear", other, Price(10, 20))]

    configs = run_cost(configurations, "run", limit=3)["configs"]

    assert configs["dear"]["cost_usd"] == pytest.approx(10 * configs["compat:m"]["cost_usd"])
    assert configs["compat:m"]["cost_usd"] == pytest.approx(3 * (1000 * 1 + 10 * 2) / 1e6)
    assert command("cost", "--price", "1,2", "--limit", 3)["cpc_usd"] == configs["compat:m"]["cpc_usd"]


def test_agents_score_as_the_command_does(server, model, command):
    server.behave = always_brest
    world = write("world.json", WORLD)

    report = run_agents(model, "run", world, methods=["CoT@1", "Triage"])

    assert report["methods"]["CoT@1"]["solve_rate"]["value"] == 0.5
    assert as_stored(report) == command("agent", world, "--method", "CoT@1", "Triage")


@pytest.mark.parametrize(
    ("attempt", "said"),
    [
        (lambda model: confusion.make_dataset(candidates=1), "candidates=1: should be at least 2"),
        (lambda model: confusion.make_dataset(in_group=75), "in_group=75"),
        (lambda model: run_agents(model, "run", limit=-1), "limit=-1"),
        (lambda model: run_cost([Configuration(name, model) for name in "ab"], "run"), "differ in their model"),
    ],
)
def test_a_bad_argument_is_named(model, attempt, said):
    with pytest.raises(InputError, match=said):
        attempt(model)
