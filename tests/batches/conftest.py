import ssl
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.batches.provider import Provider
from tests.conftest import KEY
from tests.server import PROVIDER_OF, call
from toolbench.core.store import Run, TrialLog
from toolbench.core.types import Case, Message, Tool
from toolbench.models import ModelOptions, load_model
from toolbench.runner.batches import recovery
from toolbench.runner.job import Job
from toolbench.runner.options import RunOptions

TOOLS = (Tool("left", "left"), Tool("right", "right"))


def without_certificates():
    """Reading them takes longer than the rest of a command."""
    return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr(recovery, "ARRIVAL_SECONDS", 0)
    monkeypatch.setattr("httpx2.create_ssl_context", without_certificates)
    server = Provider()
    yield server
    server.close()


@pytest.fixture(params=["responses", "messages"])
def wire(request):
    return request.param


def obey(request):
    return call(request.query.split()[-1])


@dataclass
class Errand:
    """A bare job, in which each case names the tool to call. A reply that went to the wrong case shows."""

    model: str
    url: str
    folder: Path
    size: int = 6
    max_tokens: int | None = None

    def run(self, batch=True, **options):
        sides = [TOOLS[number % 2].id for number in range(self.size)]
        cases = [
            Case(f"clé #{number}", (Message("user", f"{number}:\u2028go {side}"),), TOOLS, group=side)
            for number, side in enumerate(sides)
        ]
        with load_model(self.model, ModelOptions(base_url=self.url, max_tokens=self.max_tokens), key=KEY) as model:
            job = Job(model, self.folder, {"kind": "errand"}, cases)
            return job.run(RunOptions(batch=batch, progress=False, **options))

    @property
    def trials(self):
        return list(TrialLog(self.folder / "trials.jsonl"))

    @property
    def cost(self):
        return sum(reply.cost_usd for trial in Run(self.folder).trials.history() for reply in trial.replies)

    def assert_done_once(self, server):
        assert [trial.picked == trial.group for trial in self.trials] == [True] * self.size
        assert sum(len(trial.replies) for trial in Run(self.folder).trials.history()) == self.size
        assert list(server.paid.values()) == [1] * self.size
        assert not list(self.folder.glob("batches/*.json"))


@pytest.fixture
def errand(server, wire, tmp_path):
    server.behave = obey
    return Errand(f"{PROVIDER_OF[wire]}:scripted", server.url, tmp_path / "run")
