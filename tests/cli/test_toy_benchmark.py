"""A fifth benchmark, written from the protocol alone: does the model call the tool that the query names?"""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import TypedDict

import pytest

from tests.server import call, error
from toolbench.cli.running import run_and_report
from toolbench.core.store import Run
from toolbench.core.types import Case, Message, Tool
from toolbench.models import Model, ModelOptions, load_model
from toolbench.models.prices import Price
from toolbench.report.document import Document, Finding
from toolbench.runner.job import Job
from toolbench.runner.options import RunOptions

TOOLS = (Tool("left", "left"), Tool("right", "right"))
CASES = [
    Case(str(n), (Message("user", f"{n}: go {side}"),), TOOLS, group=side)
    for n, side in enumerate(["left", "right"] * 10)
]


class Obeyed(TypedDict):
    answered: int
    obeyed: int


@dataclass
class Obedience:
    model: Model
    folder: Path

    def plan(self):
        return [Job(self.model, self.folder, {"kind": "obedience", "model": self.model.name}, CASES)]

    def score(self, runs) -> Obeyed:
        answered = [trial for trial in Run(runs[0]).trials if trial.picked]
        return {"answered": len(answered), "obeyed": sum(trial.picked == trial.group for trial in answered)}

    def view(self, result: Obeyed):
        finding = Finding("Obedience", "fair", f"{result['obeyed']} of {result['answered']} obeyed", "")
        return Document("Left and right", self.model.name, [finding], [], [], [])


@pytest.fixture
def toy(server, tmp_path):
    model = load_model("compat:scripted", ModelOptions(base_url=server.url, max_tokens=10))
    return Obedience(model, tmp_path / "run")


def report_of(toy):
    return json.loads((toy.folder / "report.json").read_text())


def test_it_gets_the_summary_the_report_and_the_page(toy, capsys, page):
    assert run_and_report(toy, RunOptions()) == 0

    assert report_of(toy) == {"answered": 20, "obeyed": 10}
    assert "10 of 20 obeyed" in capsys.readouterr().out
    page.goto((toy.folder / "report.html").as_uri())
    assert page.get_by_text("10 of 20 obeyed").is_visible()


def test_it_resumes_with_only_what_failed(toy, server):
    server.behave = lambda request: error(400) if "right" in request.query else call("left")
    assert run_and_report(toy, RunOptions()) == 3
    assert report_of(toy) == {"answered": 10, "obeyed": 10}

    server.behave = lambda request: call("right")
    assert run_and_report(toy, RunOptions()) == 0
    assert report_of(toy) == {"answered": 20, "obeyed": 20}
    assert len(server.requests) == 30


def test_it_stops_at_the_cap_on_cost(toy, server, capsys):
    a_dollar_a_reply = Price(input=0, output=100_000)
    assert run_and_report(toy, RunOptions(price=a_dollar_a_reply, max_cost=5.5)) == 3

    assert len(server.requests) == report_of(toy)["answered"] == 5
    assert "--max-cost" in capsys.readouterr().err


def test_its_dry_run_sends_nothing(toy, server, capsys):
    assert run_and_report(toy, RunOptions(), dry_run=True) == 0

    assert "20 requests" in capsys.readouterr().out
    assert not server.requests
    assert not toy.folder.exists()
