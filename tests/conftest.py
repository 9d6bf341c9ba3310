import gc
import json
import os
import runpy
import shutil
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

import pytest
from hypothesis import settings

from tests.helpers import ROOT, read_lines, write_benchmark
from tests.server import PROVIDER_OF, Server
from toolbench.bias import Design, load_benchmark, run_audit, score_run
from toolbench.cli import main
from toolbench.cli.stage import run_stage
from toolbench.models import ModelOptions, load_model
from toolbench.models.embedding import load_embedder
from toolbench.models.hosted.providers import PROVIDERS
from toolbench.report.page import render_page
from toolbench.report.plots import Plot
from toolbench.report.style import styled, titled_figure
from toolbench.runner import retries

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=150)
settings.load_profile("seeded")

KEY = "sk-test-0123456789abcdef"


def pytest_configure():
    """Imports and tokenizers make objects by the million, and Python would look for cycles after every 700."""
    gc.set_threshold(100_000)


def pytest_collection_finish():
    """The imports leave a million objects, which every unloading of a model would search for cycles."""
    gc.freeze()


@pytest.fixture(autouse=True)
def isolated(monkeypatch, tmp_path):
    """No test sees the developer's keys or servers, writes into the checkout, or waits out a real backoff."""
    ours = {name for provider in PROVIDERS.values() for name in provider.key_variables}
    for name in os.environ:
        if name in ours or name.startswith(("OPENAI_", "ANTHROPIC_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("COLUMNS", "120")
    monkeypatch.setenv("TOOLBIAS_DATA", str(tmp_path / "data"))
    monkeypatch.setattr("toolbench.cli.stage.CLONE", tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(retries, "FIRST_WAIT", {"retry": 0.0002, "slow_down": 0.0005})


@pytest.fixture(autouse=True)
def pages_without_pixels(request, monkeypatch):
    """A page's plots are drawn, but become pixels only for a browser. Saved figures always do."""
    if "browser" in request.fixturenames:
        return

    def drawn(plot):
        with styled():
            plot.draw(titled_figure(plot.title))
        return b""

    def render(document):
        with patch.object(Plot, "png", property(drawn)):
            return render_page(document)

    monkeypatch.setattr("toolbench.report.render_page", render)


@pytest.fixture
def server():
    server = Server()
    yield server
    server.close()


@dataclass
class Result:
    code: int
    out: str
    err: str
    folder: Path

    @property
    def report(self):
        return self.json("report.json")

    def json(self, name):
        return json.loads((self.folder / name).read_text())

    @property
    def trials(self):
        return read_lines(self.folder / "trials.jsonl")

    @property
    def outcomes(self):
        return {outcome: number for outcome, number in self.report["outcomes"].items() if number}

    @property
    def warnings(self):
        return " ".join(self.report["warnings"])


@pytest.fixture(params=list(PROVIDER_OF))
def wire(request):
    return request.param


@pytest.fixture
def toolbias(capsys, tmp_path):
    def run(*arguments, out="run"):
        code = main([*map(str, arguments), "--out", str(tmp_path / out)])
        return Result(code, *capsys.readouterr(), tmp_path / out)

    return run


@pytest.fixture
def audit(request, server, toolbias, tmp_path, monkeypatch):
    """Audit the scripted server: over Chat Completions, or over each wire format if the test takes `wire`."""
    provider = PROVIDER_OF[request.getfixturevalue("wire") if "wire" in request.fixturenames else "chat"]
    monkeypatch.setenv(PROVIDERS[provider].key_variables[0], KEY)

    def run(*flags, clusters=(), model="scripted", out="run", figures=False):
        files = [] if clusters is None else [write_benchmark(tmp_path / "benchmark.json", *clusters)]
        target = ["--model", model if ":" in model else f"{provider}:{model}", "--base-url", server.url]
        return toolbias("audit", *files, *target, *flags, *([] if figures else ["--no-figures"]), out=out)

    return run


@pytest.fixture
def ask(server, tmp_path):
    """Audit the scripted server from Python. It draws no page, so it is much quicker than `audit`."""

    def run(*clusters, out="run", model="compat:m", **design):
        benchmark = load_benchmark(write_benchmark(tmp_path / "benchmark.json", *clusters))
        with load_model(model, ModelOptions(base_url=server.url), key=KEY) as loaded:
            run_audit(loaded, Design(benchmark, **design), tmp_path / out)
        return score_run(tmp_path / out)

    return run


@pytest.fixture
def stage(capsys, tmp_path):
    """Run a stage script, named by the start of its file name."""

    def run(name, *arguments):
        path = min(ROOT.glob(f"[1-6]_*/{name}*.py"))
        script = runpy.run_path(str(path))
        code = run_stage(script["main"], script["__doc__"], list(map(str, arguments)))
        return Result(code, *capsys.readouterr(), tmp_path / "data")

    return run


@pytest.fixture(scope="session")
def minilm():
    return load_embedder()


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        found = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
        browser = playwright.chromium.launch(executable_path=found)
        yield browser
        browser.close()


@pytest.fixture
def page(browser):
    return browser.new_page()
