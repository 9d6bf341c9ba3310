"""What the release stored opens whole, scores the same, and resumes without paying again."""

import csv
import os
import shutil
from pathlib import Path

import numpy as np
import pytest

from tests.helpers import ROOT, read_lines
from tests.release.commands import COMMANDS, run_line, traffic
from tests.release.scripted_model import reply_to
from tests.release.stored import RELEASE, TOLERANCE, copy_files, files_in, losses, read_json, renamed, snapshot
from tests.server import Server

pytestmark = pytest.mark.usefixtures("released_files")

FACTS = snapshot("commands")
FINISHED = [name for name, command in COMMANDS.items() if not command.stops_after]
WITH_DEFAULT_FOLDERS = [name for name, facts in FACTS.items() if "default_folders" in facts]
RUN_FOLDERS = sorted(manifest.parent.name for manifest in RELEASE.glob("written/*/manifest.json"))
# A new folder may get another model or another training recipe than the release gave it.
REPRODUCIBLE = [name for name in FINISHED if name not in ("audit_default_model", "train", "pretraining")]

TRIAL_LOGS = ("trials.jsonl", "unforced.jsonl")
# How a run is stored may change, as long as the old form opens.
RUN_STORAGE = ("manifest.json", "plan.json", *TRIAL_LOGS)
TIMED_ANEW = ("own_seconds",)
# By command. The release's code for the study's method took turns, though a draw had been measured.
CORRECTED = {"mitigation": ("snippet",)}
TIMED_WITH_THE_REPLIES = ("model_seconds", "mean_seconds", "started")
LONG_AGO = 0


def files_of(*outputs):
    return [file for output in outputs for file in files_in(Path(output))]


def read_results(*outputs):
    """Reports, answers and the stages' artifacts, by path."""
    readers = {".json": read_json, ".jsonl": read_lines, ".csv": read_table, ".npy": read_matrix}
    files = [file for file in files_of(*outputs) if file.suffix in readers and file.name not in RUN_STORAGE]
    return {file.as_posix(): readers[file.suffix](file) for file in files}


def read_table(path):
    with path.open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    return sorted(rows, key=lambda row: row["key"])


def read_matrix(path):
    return np.load(path).tolist()


def work_done():
    """Every trial log and checkpoint in the workspace. A local model has no server at which to count."""
    logs = {path: path.read_bytes() for name in TRIAL_LOGS for path in Path().rglob(name)}
    checkpoints = {path: path.stat().st_mtime_ns for path in Path().rglob("step-*/*.safetensors")}
    return logs | checkpoints


def backdate(files):
    for file in files:
        os.utime(file, (LONG_AGO, LONG_AGO))


def untouched(files):
    return [file for file in files if file.stat().st_mtime == LONG_AGO]


def remove(path):
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink()


@pytest.mark.parametrize("name", FINISHED)
def test_repeating_a_command_gives_the_released_results_and_asks_nothing(name, server):
    command = COMMANDS[name]
    released = read_results(*command.outputs)
    work_before = work_done()
    reports = [report for output in command.outputs for report in Path(output).glob("report.json")]
    backdate(reports)

    code = run_line(command.typed, ROOT, server.url)

    assert code == 0
    assert server.requests == []
    assert server.embedded == [] or name == "features"  # which stores no vectors
    assert work_done() == work_before
    assert untouched(reports) == []
    ignored = TIMED_ANEW + CORRECTED.get(name, ())
    assert list(losses(released, read_results(*command.outputs), ignored=ignored)) == []


@pytest.mark.parametrize("folder", RUN_FOLDERS)
def test_a_run_scores_as_it_did(folder):
    released = read_json(Path(folder, "report.json"))

    code = run_line(f"report {folder} --out scored --no-figures", ROOT)

    assert code == 0
    assert list(losses(released, read_json(Path("scored/report.json")))) == []


def test_a_stopped_run_asks_only_what_it_lacks(server):
    unbroken = read_json(Path("audit/report.json"))
    log = Path("audit_stopped/trials.jsonl")
    paid_for = log.read_bytes()

    code = run_line(COMMANDS["audit_stopped"].typed, ROOT, server.url)

    assert code == 0
    assert traffic(server) == FACTS["audit_stopped"]["resumed"]
    assert log.read_bytes().startswith(paid_for)
    assert list(losses(unbroken, read_json(Path("audit_stopped/report.json")))) == []


def test_a_run_resumes_after_its_server_has_moved():
    moved = Server()
    moved.behave = reply_to
    try:
        code = run_line(COMMANDS["audit_stopped"].typed, ROOT, moved.url)
    finally:
        moved.close()

    assert code == 0
    assert traffic(moved) == FACTS["audit_stopped"]["resumed"]


@pytest.mark.parametrize("name", WITH_DEFAULT_FOLDERS)
def test_without_out_a_command_finds_the_folder_that_the_release_picked(name, server, released_files):
    # An audit of tool files has two: one for its draft, and one for its trials.
    folders = [Path(renamed(folder, released_files)) for folder in FACTS[name]["default_folders"]]
    for folder in folders:
        adapter_paths = {f"{Path(name).resolve()}/": f"{folder.resolve()}/"}
        copy_files(Path(name), folder, adapter_paths)
    work_before = work_done()

    code = run_line(COMMANDS[name].line, ROOT, server.url)

    assert code == 0
    assert sorted(Path("runs").iterdir()) == sorted(folders)
    assert any((folder / "report.html").exists() for folder in folders)
    assert (server.requests, server.embedded) == ([], [])
    assert work_done() == work_before


@pytest.mark.parametrize("name", REPRODUCIBLE)
def test_a_new_folder_with_the_released_settings_gets_the_released_requests_and_results(name, server):
    """A stage's inputs are the files that the release wrote, so this opens each of those too."""
    command = COMMANDS[name]
    released = read_results(*command.outputs)
    for output in command.outputs:
        remove(Path(output))

    code = run_line(f"{command.typed} {command.defaults}", ROOT, server.url)

    assert code == 0
    assert traffic(server) == FACTS[name]["first"]
    tolerance = 1e-3 if name == "audit_local" else TOLERANCE  # its weights are run
    current = read_results(*command.outputs)
    ignored = TIMED_ANEW + TIMED_WITH_THE_REPLIES + CORRECTED.get(name, ())
    assert list(losses(released, current, tolerance=tolerance, ignored=ignored)) == []


def test_a_stored_adapter_is_a_model():
    settings = "inputs/garden --rows 40 --candidates 3 --limit 2 --choice exact --temperature 0 --device cpu"
    settings += " --scoring masked"
    released = read_lines(Path("train/finetuned-small-exact/trials.jsonl"))

    code = run_line(f"confusion {settings} --model hf:train/adapters/finetuned-small --out again --no-figures", ROOT)

    assert code == 0
    current = read_lines(Path("again/trials.jsonl"))
    assert list(losses(logits(released), logits(current), tolerance=1e-3)) == []


def logits(trials):
    """The adapter moves these by up to 0.07, but changes no pick."""
    return {trial["key"]: trial["replies"][0]["raw"]["forks"] for trial in trials}
