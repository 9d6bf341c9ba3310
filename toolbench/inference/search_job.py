"""Running a query file's tasks into a folder of answer files."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from itertools import chain
from pathlib import Path

from toolbench.core.digests import digest
from toolbench.core.errors import InputError
from toolbench.core.files import write_json
from toolbench.core.seeds import stream
from toolbench.core.store import Run, find_run
from toolbench.core.text import count
from toolbench.core.types import Call, Case, Json, Reply, Tool, Trial
from toolbench.inference.answer_file import FORMAT, answer_json, read_answer
from toolbench.inference.environments.base import Environment, Observation, Request
from toolbench.inference.query_file import Task
from toolbench.inference.search.finish import FINISH
from toolbench.inference.search.harness import Limits, Search
from toolbench.inference.search.methods import Method
from toolbench.models.base import Model
from toolbench.runner.forecast import Forecast, forecast
from toolbench.runner.old_job import Job
from toolbench.runner.options import RunOptions
from toolbench.runner.outcome import make_trial, read_outcome
from toolbench.runner.rounds import take_turns
from toolbench.runner.sender import Ask
from toolbench.runner.summary import Summary

_PLAIN_OFFLINE = {"kind": "offline", "recordings": None}  # an identity that names no environment means this one


@dataclass(frozen=True)
class Setting:
    """What every strategy in a comparison works under."""

    system_prompt: str
    limits: Limits
    environment: Environment

    def to_json(self) -> Json:
        tools = None if self.environment.identity == _PLAIN_OFFLINE else self.environment.identity
        return {"system_prompt": self.system_prompt, "limits": asdict(self.limits), "environment": tools}


@dataclass(frozen=True)
class Progress:
    answered: int
    left: int
    stopped: str | None
    summary: Summary


class SearchJob:
    """A task is done when its answer file exists. Raw replies and failures go to a run folder beside the answers."""

    def __init__(self, model: Model, tasks: Sequence[Task], folder: Path, method: Method, setting: Setting) -> None:
        self._model, self._folder, self._method, self._setting = model, folder, method, setting
        self._tasks = {task.id: task for task in tasks}
        self._cases = _balanced([task.case(setting.system_prompt) for task in tasks])
        self.run_folder = run_folder(folder, method.stem)
        self._identity: Json = {"kind": "answers", "model": model.identity, "method": method.stem, **setting.to_json()}

    def forecast(self, options: RunOptions) -> Forecast:
        return forecast(self._model, self._pending(find_run(self.run_folder, self._identity)), options.price)

    def run(self, options: RunOptions) -> Progress:
        with Job(self._model, self.run_folder, self._identity, options).open() as (run, runner):
            answers = dict[str, Json]()

            def attempt(case: Case, ask: Ask) -> Trial:
                trial, answers[case.key] = self._solve(case, ask)
                return trial

            def store(trial: Trial) -> None:
                run.trials.append(trial)
                if trial.key in answers:
                    write_json(self._path(trial.key), answers.pop(trial.key))

            if pending := self._pending(run):
                self._setting.environment.open(runner.beside)
            runner.run(pending, store, attempt, self._method.name)
            run.record(stopped=runner.stopped, notes=self.notes())
        summary = Summary(self._model.name)
        for trial in (trial for trial in run.trials if trial.key in self._tasks):
            summary.add(trial)
        answered = sum(self._path(key).exists() for key in self._tasks)
        return Progress(answered, len(self._tasks) - answered, runner.stopped, summary)

    def notes(self) -> list[str]:
        tools = {tool.id: tool for task in self._tasks.values() for tool in task.tools}
        return [*self._model.notes(list(tools.values())), *self._task_notes()]

    def _task_notes(self) -> Iterator[str]:
        if absent := {tool for task in self._tasks.values() for tool in task.not_in_tree}:
            yield f"The tool tree lacks {count(len(absent), 'API')}, so the query file defined them: {_some(absent)}."
        renamed = {f"{t.name} as {name}" for case in self._cases for name, t in case.offered.items() if name != t.name}
        if renamed:
            yield f"{count(len(renamed), 'function')} had to be renamed, which can affect choice: {_some(renamed)}."

    def _solve(self, case: Case, ask: Ask) -> tuple[Trial, Json]:
        targets, environment, limits = self._tasks[case.key].targets, self._setting.environment, self._setting.limits

        def respond(tool: Tool, call: Call, repeat: int) -> Observation:
            return environment.respond(Request(targets[tool.id], call.arguments or {}, repeat))

        search = Search(case, ask, respond, limits)
        answer = self._method.run(search)
        deciding = next((reply for reply in search.replies if reply.calls), (search.replies or [Reply()])[-1])
        outcome, picked = read_outcome(case, deciding)
        if picked == FINISH.id:
            outcome, picked = "no_call", None
        trial = make_trial(case, outcome, picked, search.replies)
        ours = {
            "format": FORMAT,
            "task": _fingerprint(case),
            "model": self._model.identity,
            "answered_by": deciding.model,
            "environment": None if limits.first_call_only else environment.identity["kind"],
            "outcome": outcome,
            "picked": picked,
            "order": trial.order,
            "votes": dict(search.votes),
            "rejections": search.rejections,
        }
        return trial, {**answer_json(search, self._method, answer), "toolbias": ours}

    def _pending(self, run: Run | None) -> list[Case]:
        tried = {trial.key for trial in run.trials.history()} if run else set()
        return sorted((case for case in self._cases if not self._is_answered(case)), key=lambda case: case.key in tried)

    def _is_answered(self, case: Case) -> bool:
        path = self._path(case.key)
        if not path.exists():
            return False
        answer = read_answer(path)
        ours = answer.get("toolbias") if isinstance(answer, dict) else None
        if ours and ours["task"] != _fingerprint(case):
            raise InputError(f"{path} answers another query, prompt or tool list than query {case.key} has now")
        if ours and ours["model"]["name"] != self._model.name:
            raise InputError(f"{path} is an answer of {ours['model']['name']}, not of {self._model.name}")
        return True

    def _path(self, key: str) -> Path:
        return self._folder / f"{key}_{self._method.stem}.json"


def run_folder(answers: Path, stem: str) -> Path:
    return answers / ".run" / stem


def _fingerprint(case: Case) -> str:
    return digest([message.content for message in case.messages], [vars(tool) for tool in case.tools])[:16]


def _balanced(cases: Sequence[Case]) -> list[Case]:
    groups: dict[str, dict[str, list[Case]]] = defaultdict(lambda: defaultdict(list))
    for case in cases:
        groups[case.group][case.query_id].append(case)
    shuffled = ([queries[key] for key in stream("tasks").permutation(list(queries))] for queries in groups.values())
    return list(chain(*take_turns(shuffled)))


def _some(items: set[str]) -> str:
    return "; ".join(sorted(items)[:10]) + (f"; and {len(items) - 10:,} more" if len(items) > 10 else "")
