"""An audit needs no more of a model than the `Model` protocol says, and is scored once."""

import json
from pathlib import Path
from unittest import mock

import pytest

from tests.helpers import assert_fits, cluster, write_benchmark
from toolbench.bias import Design, compare_runs, load_benchmark, run_audit, score_run
from toolbench.bias import score as scoring
from toolbench.bias.result import AuditReport
from toolbench.bias.run import Audit, AuditJob
from toolbench.cli.running import run_and_report
from toolbench.core.types import Call, Reply
from toolbench.models.base import Model
from toolbench.runner.options import RunOptions


class FirstInList(Model):
    """The least that the protocol asks for."""

    name = "first in list"

    def reply(self, case):
        first = next(iter(case.offered))
        return Reply(calls=(Call(first, {}),))


class WithOwnIdentity(FirstInList):
    @property
    def identity(self):
        return {"prompt_version": 2}


@pytest.fixture
def design():
    return Design(load_benchmark(write_benchmark(Path("benchmark.json"), cluster(queries=10))))


@pytest.mark.parametrize("model", [FirstInList(), WithOwnIdentity()])
def test_a_users_own_model_is_audited_scored_and_compared(design, model):
    run_audit(model, design, "one")
    run_audit(model, design, "other", limit=5)

    report = score_run("one")
    [pair] = compare_runs("one", "other")["pairs"]

    assert report["model"] == {"name": "first in list", **model.identity}
    assert (report["trials"], report["complete"]) == (50, True)
    assert report["verdict"]["position"] == "biased"
    assert (report["delta_api"]["value"], report["delta_pos"]["value"]) == pytest.approx((0, 0.8))
    assert (pair["queries"], pair["shift"]["value"]) == (5, 0)


def test_a_users_own_model_gets_the_summary_and_the_page_and_is_closed(design, capsys):
    model = FirstInList()
    model.close = mock.Mock()

    code = run_and_report(Audit(AuditJob(model, design, Path("run"))), RunOptions(), figures=False)

    assert code == 0
    assert "Position: biased." in capsys.readouterr().out
    assert "Tool-selection bias of first in list" in Path("run/report.html").read_text(encoding="utf-8")
    assert_fits(AuditReport, json.loads(Path("run/report.json").read_text(encoding="utf-8")))
    model.close.assert_called_once()


@pytest.fixture
def scorings(monkeypatch):
    """Counts the times that tallies are turned into a report's scores."""
    counted = mock.Mock(wraps=scoring.score)
    monkeypatch.setattr(scoring, "score", counted)
    return counted


def test_an_audit_is_scored_once_for_its_report_its_page_and_its_gate(audit, scorings):
    result = audit("--fail-above", 0.1)

    assert (result.code, scorings.call_count) == (1, 1)


def test_a_sweep_scores_each_run_once_for_its_own_report_and_once_for_the_comparison(server, toolbias, scorings):
    file = write_benchmark(Path("benchmark.json"))
    served = ["--model", "compat:m", "--base-url", server.url]

    result = toolbias("sweep", file, *served, "--temperatures", 0, 1, "--no-figures")

    assert (result.code, scorings.call_count) == (0, 4)
