"""The wheel, run away from the checkout, and without the extras."""

import os
import subprocess
import sys
import venv

import pytest

from tests.helpers import ROOT, mcp_tool, write

INSTALL_ALONE = ["install", "-q", "--no-deps", "--no-index", "--no-compile"]

WITHOUT_EXTRAS = """
import sys
class Absent:
    def find_spec(name, *_):
        if name in ("torch", "transformers", "peft", "anthropic", "sentence_transformers", "mcp"):
            raise ModuleNotFoundError(name, name=name)
sys.meta_path.insert(0, Absent)
import toolbench.cli
assert toolbench.__file__.startswith(sys.argv[1]), toolbench.__file__
sys.exit(toolbench.cli.main(sys.argv[2:]))
"""

BALANCE_TWO_REQUESTS = """
from importlib.util import find_spec
from types import SimpleNamespace

from toolbench.balance import Balancer, wrap

assert not any(find_spec(name) for name in ("numpy", "pydantic", "typing_extensions"))

def create(*, tools, **request):
    print(*(tool["name"] for tool in tools))

client = wrap(SimpleNamespace(responses=SimpleNamespace(create=create)), Balancer([["acme", "bolt"]]))
for _ in range(2):
    client.responses.create(input="Tides?", tools=[{"name": name} for name in ("acme", "bolt", "mail")])
"""


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder], cwd=ROOT, check=True)
    [built] = folder.glob("*.whl")
    return built


@pytest.fixture(scope="module")
def installed(wheel, tmp_path_factory):
    site = str(tmp_path_factory.mktemp("site"))
    subprocess.run([sys.executable, "-m", "pip", *INSTALL_ALONE, "-t", site, wheel], check=True)

    def run(*arguments):
        command, env = [sys.executable, "-c", WITHOUT_EXTRAS, site, *arguments], {**os.environ, "PYTHONPATH": site}
        return subprocess.run(command, env=env, capture_output=True, text=True, check=False)

    return run


def test_requests_are_balanced_with_none_of_the_dependencies(wheel, tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    venv.create(tmp_path / "bare", symlinks=True)
    python = tmp_path / "bare" / "bin" / "python"
    subprocess.run([sys.executable, "-m", "pip", "--python", python, *INSTALL_ALONE, wheel], check=True)

    result = subprocess.run([python, "-I", "-c", BALANCE_TWO_REQUESTS], capture_output=True, text=True, check=False)

    assert result.stderr == ""
    assert sorted(result.stdout.splitlines()) == ["acme mail", "bolt mail"]


def test_help_needs_no_torch(installed):
    result = installed("--help")
    assert (result.returncode, "audit" in result.stdout) == (0, True)


def test_a_served_audit_needs_no_extra(installed, server, tmp_path):
    result = installed("audit", "--model", "compat:m", "--base-url", server.url, "--limit", "1", "--out", "run")
    assert result.returncode == 0, result.stderr
    assert len(server.requests) == 50
    assert "Position: " in (tmp_path / "run" / "report.html").read_text()


@pytest.mark.parametrize(("model", "extra"), [("hf:any", "local"), ("anthropic:any", "anthropic")])
def test_a_missing_extra_is_one_line_of_advice(installed, server, monkeypatch, model, extra):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "a-key")
    monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
    result = installed("audit", "--model", model)
    assert (result.returncode, result.stderr.count("\n")) == (2, 1)
    assert f"pip install '.[{extra}]'" in result.stderr


def test_known_groups_are_balanced_without_torch(installed, server):
    flags = ["mitigate", "--model", "compat:m", "--base-url", server.url, "--limit", "1", "--no-figures"]
    assert ("pip install '.[local]'" in installed(*flags).stderr, server.requests) == (True, [])
    assert installed(*flags, "--methods", "rotate").returncode == 0


def test_named_groups_need_no_extra_and_live_servers_ask_for_theirs(installed, server):
    target = ["--model", "compat:m", "--base-url", server.url, "--no-figures"]
    files = [str(write("tools.json", [mcp_tool("a"), mcp_tool("b")])), "--queries", str(write("q.txt", "Tides?"))]
    assert installed("audit", *files, "--group", "a,b", *target).returncode == 0
    assert "pip install '.[mcp]'" in installed("audit", "--mcp", server.url, *target).stderr
