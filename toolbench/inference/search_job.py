"""Running a query file's tasks into a folder of answer files."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import chain
from pathlib import Path

from toolbench.core.digests import digest
from toolbench.core.errors import InputError
from toolbench.core.files import write_json
from toolbench.core.seeds import stream
from toolbench.core.store import Run
from toolbench.core.text import count
from toolbench.core.types import Call, Case, Json, Reply, Tool, Trial
from toolbench.inference.answer_file import FORMAT, AnswerFacts, answer_json, read_answer
from toolbench.inference.environments.base import ApiRequest, Observation
from toolbench.inference.query_file import Task
from toolbench.inference.search.finish import FINISH
from toolbench.inference.search.harness import Search
from toolbench.inference.search.methods import Method
from toolbench.inference.setting import SearchSetting
from toolbench.models.base import Model, model_identity
from toolbench.runner.job import Job, Progress
from toolbench.runner.options import RunOptions
from toolbench.runner.outcome import make_trial, read_outcome
from toolbench.runner.rounds import take_turns
from toolbench.runner.runner import Runner
from toolbench.runner.sender import Ask
from toolbench.runner.summary import Summary

_MOST_LISTED = 10


class SearchJob(Job):
    """A task is done when its answer file exists. Raw replies and failures go to a run folder beside the answers."""

    def __init__(
        self, model: Model, tasks: Sequence[Task], answers: Path, method: Method, setting: SearchSetting
    ) -> None:
        self._tasks = {task.id: task for task in tasks}
        self._answers = answers
        self._method = method
        self._setting = setting

        identity = {"kind": "answers", "model": model_identity(model), "method": method.stem, **setting.to_json()}
        cases = _balanced([task.case(setting.system_prompt) for task in tasks])
        super().__init__(model, run_folder(answers, method.stem), identity, cases, label=method.name)

    def pending(self) -> list[Case]:
        """Those that failed before come last, so that they cannot stall the rest."""
        run = self.stored()
        tried = {trial.key for trial in run.trials.history()} if run else set()
        unanswered = [case for case in self.cases if not self._is_answered(case)]
        return sorted(unanswered, key=lambda case: case.key in tried)

    def work(self, run: Run, runner: Runner, options: RunOptions) -> Progress:
        unsaved: dict[str, Json] = {}  # an answer file is written only once its trial is stored

        def attempt(case: Case, ask: Ask) -> Trial:
            trial, answer = self._solve(case, ask)
            unsaved[case.key] = answer
            return trial

        def store(trial: Trial) -> None:
            run.trials.append(trial)
            if trial.key in unsaved:
                write_json(self._answer_path(trial.key), unsaved.pop(trial.key))

        pending = self.pending()
        if pending:
            self._setting.environment.open(runner.beside)
        runner.run(pending, store, attempt, self.label)
        run.record(stopped=runner.stopped, notes=self.notes())
        return Progress(runner.stopped, self.unanswered())

    def unanswered(self) -> int:
        return sum(not self._answer_path(key).exists() for key in self._tasks)

    def summary(self) -> Summary:
        summary = Summary(self.model.name)
        for trial in Run(self.folder).trials:
            if trial.key in self._tasks:
                summary.add(trial)
        return summary

    def notes(self) -> list[str]:
        tasks = self._tasks.values()
        tools = {tool.id: tool for task in tasks for tool in task.tools}
        notes = list(self.model.notes(list(tools.values())))

        absent = {tool for task in tasks for tool in task.not_in_tree}
        if absent:
            apis = count(len(absent), "API")
            notes.append(f"The tool tree lacks {apis}, so the query file defined them: {_some(absent)}.")

        offers = [offer for case in self.cases for offer in case.offered.items()]
        renamed = {f"{tool.name} as {name}" for name, tool in offers if name != tool.name}
        if renamed:
            functions = count(len(renamed), "function")
            notes.append(f"{functions} had to be renamed, which can affect choice: {_some(renamed)}.")
        return notes

    def _solve(self, case: Case, ask: Ask) -> tuple[Trial, Json]:
        """The trial, and the content of its answer file."""
        targets = self._tasks[case.key].targets
        environment = self._setting.environment
        limits = self._setting.limits

        def respond(tool: Tool, call: Call, repeat: int) -> Observation:
            return environment.respond(ApiRequest(targets[tool.id], call.arguments or {}, repeat))

        search = Search(case, ask, respond, limits)
        answer = self._method.run(search)

        deciding = _deciding_reply(search.replies)
        outcome, picked = read_outcome(case, deciding)
        if picked == FINISH.id:
            outcome = "no_call"
            picked = None
        trial = make_trial(case, outcome, picked, search.replies)

        facts: AnswerFacts = {
            "format": FORMAT,
            "task": _fingerprint(case),
            "model": model_identity(self.model),
            "answered_by": deciding.model,
            "environment": None if limits.first_call_only else environment.identity["kind"],
            "outcome": outcome,
            "picked": picked,
            "order": trial.order,
            "votes": dict(search.votes),
            "rejections": search.rejections,
        }
        return trial, {**answer_json(search, self._method, answer), "toolbias": facts}

    def _is_answered(self, case: Case) -> bool:
        path = self._answer_path(case.key)
        if not path.exists():
            return False

        answer = read_answer(path)
        facts: AnswerFacts | None = answer.get("toolbias") if isinstance(answer, dict) else None
        if facts and facts["task"] != _fingerprint(case):
            raise InputError(f"{path} answers another query, prompt or tool list than query {case.key} has now")
        if facts and facts["model"]["name"] != self.model.name:
            raise InputError(f"{path} is an answer of {facts['model']['name']}, not of {self.model.name}")
        return True

    def _answer_path(self, key: str) -> Path:
        return self._answers / f"{key}_{self._method.stem}.json"


def run_folder(answers: Path, stem: str) -> Path:
    return answers / ".run" / stem


def first_tasks(tasks: Sequence[Task], limit: int) -> list[Task]:
    """Those that a whole run would ask first, in the order of the file."""
    cases = _balanced([task.case("") for task in tasks])
    first = {case.key for case in cases[:limit]}
    return [task for task in tasks if task.id in first]


def _deciding_reply(replies: Sequence[Reply]) -> Reply:
    """The first that holds a call, or else the last."""
    for reply in replies:
        if reply.calls:
            return reply
    return replies[-1] if replies else Reply()


def _fingerprint(case: Case) -> str:
    messages = [message.content for message in case.messages]
    tools = [vars(tool) for tool in case.tools]
    return digest(messages, tools)[:16]


def _balanced(cases: Sequence[Case]) -> list[Case]:
    """Tool lists take turns, and a query's rotations stay together, so that a run that stops early is still even."""
    by_list: dict[str, dict[str, list[Case]]] = defaultdict(dict)
    for case in cases:
        by_list[case.group].setdefault(case.query_id, []).append(case)

    shuffled = []
    for queries in by_list.values():
        order = stream("tasks").permutation(list(queries))
        shuffled.append([queries[query_id] for query_id in order])
    return list(chain.from_iterable(take_turns(shuffled)))


def _some(items: set[str]) -> str:
    listed = sorted(items)[:_MOST_LISTED]
    if len(items) > _MOST_LISTED:
        listed.append(f"and {len(items) - _MOST_LISTED:,} more")
    return "; ".join(listed)
