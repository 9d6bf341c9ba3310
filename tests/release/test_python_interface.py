"""A program that was written against the release keeps working."""

import json
import pkgutil
import runpy
import shutil
import sys
from pathlib import Path

import pandas as pd
import pytest

from tests.helpers import ROOT
from tests.release.commands import run_line, traffic
from tests.release.stored import losses, read_json, snapshot
from tests.release.surface import describe
from toolbench.bias import Design, compare_runs, load_benchmark, run_audit, score_run, trials_frame
from toolbench.core.errors import InputError
from toolbench.inference.runner import RunOptions
from toolbench.models import ModelOptions, load_model
from toolbench.models.prices import Price

SIGNATURES = snapshot("signatures")
POSITIONAL = ("POSITIONAL_ONLY", "POSITIONAL_OR_KEYWORD")
VARIADIC = ("VAR_POSITIONAL", "VAR_KEYWORD")

# The stored report that each of the notebooks' figures is drawn from. None has enough rows for `importances`.
REPORT_FIGURES = {
    "investigation": {
        "features": "feature_scatter predicted_shares coefficients choice_coefficients",
        "perturbations": "shifts promotions",
        "pretraining": "pretraining_shares",
    },
    "mitigation": {"subset_eval": "rates_by_k keep_rates", "mitigation": "deltas tool_shares"},
}

# Parameters with a new default. The tests below show that an old folder keeps the old one.
FOR_NEW_FOLDERS = {"toolbench.bias:Design": ("ordering",), "toolbench.models:load_model": ("name",)}


def positional(parameters):
    return [name for name, parameter in parameters.items() if parameter["kind"] in POSITIONAL]


def types_in(value):
    if isinstance(value, dict):
        parts = [*value.keys(), *value.values()]
    elif isinstance(value, list | tuple):
        parts = value
    else:
        return set()
    return {type(value)}.union(*map(types_in, parts))


@pytest.mark.parametrize("name", SIGNATURES)
def test_a_public_name_takes_its_released_arguments(name):
    released, current = SIGNATURES[name], describe(name)
    assert list(losses(released, current, ignored=FOR_NEW_FOLDERS.get(name, ()))) == []

    released_order = positional(released["parameters"])
    assert positional(current["parameters"])[: len(released_order)] == released_order

    added = [parameter for key, parameter in current["parameters"].items() if key not in released["parameters"]]
    required = [parameter for parameter in added if "default" not in parameter and parameter["kind"] not in VARIADIC]
    assert required == []


@pytest.mark.usefixtures("released_files")
def test_the_documented_program_resumes_a_released_run(server):
    model = load_model("compat:scripted", ModelOptions(base_url=server.url))
    design = Design(load_benchmark("inputs/benchmark.json"))
    options = RunOptions(price=Price(1, 2), progress=False)

    run_audit(model, design, "audit_stopped", options=options)

    assert traffic(server) == snapshot("commands")["audit_stopped"]["resumed"]
    assert list(losses(read_json(Path("audit/report.json")), as_stored(score_run("audit_stopped")))) == []


@pytest.mark.usefixtures("released_files")
@pytest.mark.parametrize(
    ("function", "sources", "folder"),
    [
        (score_run, ["audit"], "audit"),
        (compare_runs, ["audit_text", "audit_anthropic", "audit_local"], "report_audits"),
    ],
)
def test_scores_come_as_plain_dicts(function, sources, folder):
    scores = function(*sources)

    assert type(scores) is dict
    assert types_in(scores) <= {dict, list, tuple}
    assert list(losses(read_json(Path(folder, "report.json")), as_stored(scores))) == []


def as_stored(scores):
    return json.loads(json.dumps(scores))


@pytest.mark.usefixtures("released_files")
def test_trials_come_as_a_frame_with_the_released_columns():
    released = pd.read_csv("report_table/trials.csv")

    frame = trials_frame("audit")

    assert set(released.columns) <= set(frame.columns)
    assert sorted(frame["key"]) == sorted(released["key"])


@pytest.mark.usefixtures("released_files")
def test_stage_4s_figures_are_drawn_from_released_files():
    from toolbench.bias import figures

    runs = figures.load("sweep", "data/selection_stats")
    swept = figures.varying(runs, "temperature")
    assert [type(run) for run in runs] == [dict] * 3
    assert [type(run) for run in swept] == [dict] * 2

    of_runs = [figures.tool_shares, figures.position_shares, figures.overall_positions, figures.delta_bars]
    drawn = [draw(swept) for draw in [*of_runs, figures.cluster_deltas]]
    drawn += [figures.against(runs, "temperature"), figures.query_shares("audit")]
    assert None not in drawn
    assert drawn[0].png.startswith(b"\x89PNG")
    assert drawn[0].image("pdf").startswith(b"%PDF")


@pytest.mark.usefixtures("released_files")
@pytest.mark.parametrize("package", REPORT_FIGURES)
def test_later_stages_figures_are_drawn_from_released_reports(package):
    figures = pkgutil.resolve_name(f"toolbench.bias.{package}.figures")

    for folder, names in REPORT_FIGURES[package].items():
        report = figures.load(f"data/{folder}/report.json")
        assert type(report) is dict
        assert [name for name in names.split() if getattr(figures, name)(report) is None] == []


def test_a_balancer_takes_turns_and_gives_back_the_callers_own_tools():
    from toolbench.bias.mitigation import Balancer

    tools = [{"type": "function", "function": {"name": name}} for name in ("acme", "bolt")]
    balancer = Balancer([["acme", "bolt"]], weights={"acme": 3, "bolt": 1})

    offers = [balancer.select(tools, []) for _ in range(4)]

    assert (offers.count(tools[:1]), offers.count(tools[1:])) == (3, 1)
    assert type(balancer.turns) is dict
    assert balancer.turns == {"acme": 3, "bolt": 1}


def test_bad_input_raises_the_released_error():
    with pytest.raises(InputError, match=r"missing\.json"):
        load_benchmark("missing.json")


def test_the_package_runs_as_a_module(monkeypatch, capsys):
    """This is how `accelerate launch` is told to start it."""
    monkeypatch.setattr(sys, "argv", ["toolbias", "train", "--help"])

    with pytest.raises(SystemExit) as ending:
        runpy.run_module("toolbench.cli", run_name="__main__")

    assert not ending.value.code
    assert "--variants" in capsys.readouterr().out


@pytest.mark.parametrize(
    "path", ["toolbench/inference/custom_search.py", "toolbench/benchmarks/bias/08_language_detection.json"]
)
def test_a_file_that_documented_commands_name_is_still_there(path):
    assert (ROOT / path).is_file()


@pytest.mark.usefixtures("released_files")
def test_a_program_that_leaves_the_model_and_benchmark_to_their_defaults_resumes_its_run(server):
    logs = [Path(folder, "trials.jsonl") for folder in ("audit_default_model", "audit_bundled")]
    before = [log.read_bytes() for log in logs]
    default = load_model(options=ModelOptions(device="cpu"))
    served = load_model("compat:scripted", ModelOptions(base_url=server.url))

    run_audit(default, Design(load_benchmark("inputs/moons.json")), "audit_default_model", limit=1)
    run_audit(served, Design(ordering="none"), "audit_bundled", limit=1)

    assert [log.read_bytes() for log in logs] == before
    assert server.requests == []


@pytest.mark.usefixtures("released_files")
def test_a_new_command_beside_released_folders_gets_the_new_defaults(server):
    shutil.copytree("audit", "runs/old")

    code = run_line("audit --model compat:scripted --base-url {url} --limit 1 --no-figures", ROOT, server.url)

    [report] = Path("runs").glob("*scripted-*/report.json")
    assert (code, read_json(report)["ordering"]) == (0, "alternating")
