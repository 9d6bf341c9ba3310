"""What the four benchmarks do alike."""

import pytest

from tests.server import Say, call

COMMANDS = {
    "audit": ["audit"],
    "agent": ["agent", "--method", "CoT@1", "Triage", "--max-query-count", 2],
    "confusion": ["confusion", "--rows", 500],
    "cost": ["cost"],
}


@pytest.fixture
def ask(server, toolbias):
    server.behave = lambda request: call(request.tools[0]) if request.tools else Say("No idea.")

    def run(*flags, **more):
        return toolbias(*flags, "--model", "compat:m", "--base-url", server.url, "--no-figures", **more)

    return run


@pytest.mark.parametrize("command", COMMANDS.values(), ids=COMMANDS)
def test_a_capped_run_says_why_it_stopped_and_a_lower_limit_says_what_else_is_held(ask, command):
    capped = ask(*command, "--limit", 2, "--price", "1,1", "--max-cost", 0)
    assert (capped.code, capped.report["complete"], "--max-cost" in capped.warnings) == (3, False, True)
    assert ask(*command, "--limit", 2, "--price", "1,1").code == 0
    fewer = ask(*command, "--limit", 1, "--price", "1,1").report
    assert {"format", "kind", "model", "complete", "stopped", "warnings"} <= fewer.keys()
    assert (fewer["cost_usd"] > 0, fewer["usage"]["input_tokens"] > 0) == (True, True)
    assert any(note.startswith("The folder") for note in fewer["notes"])


def test_no_command_replaces_the_report_of_a_sweep(ask, server):
    before, asked = ask("sweep", "--k", 2, 3, "--limit", 1).report, len(server.requests)
    for command in (*COMMANDS.values(), ["mitigate", "--methods", "rotate"]):
        refused = ask(*command, "--limit", 1)
        assert (refused.code, "'comparison' report" in refused.err, refused.report) == (2, True, before)
    assert len(server.requests) == asked


def test_own_answers_are_read_back_though_their_ids_hold_underscores(ask, toolbias):
    run = ask(*COMMANDS["agent"], "--limit", 6)
    assert list(run.folder.glob("answers/parcel_depot-*"))
    again = toolbias("agent", "--answers", run.folder / "answers", "--no-figures", out="again").report
    assert (again["tasks"], list(again["methods"])) == (6, ["CoT@1", "Triage"])
