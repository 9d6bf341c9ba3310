"""The selections of a folder of ToolBench answer files."""

import shlex
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from toolbench.bias.selections import NOT_ASKED, Roster, Selections
from toolbench.bias.sources.runs import model_settings
from toolbench.catalogue.groups import Group
from toolbench.core.errors import InputError, flag
from toolbench.core.files import checked
from toolbench.core.names import distinct
from toolbench.core.progress import progress_bar
from toolbench.core.text import count
from toolbench.core.types import Json, Trial
from toolbench.formats.toolbench.answer_folder import answer_files
from toolbench.inference.first_action import FirstAction, read_first_action
from toolbench.inference.query_file import Task, read_tasks
from toolbench.models.base import ModelIdentity

_UNREADABLE = FirstAction("", (), "error", cause="unreadable answer file")
_MISSING = FirstAction("", (), "error", cause=NOT_ASKED)


@dataclass
class _AnsweredCluster:
    """The answers that were offered the same tools are one cluster."""

    id: str
    tools: tuple[str, ...]
    queries: dict[str, int] = field(default_factory=dict)  # numbered as they first appear
    entries: dict[str, str] = field(default_factory=dict)  # the id of each query's first answer

    def roster(self) -> Roster:
        return Roster(self.id, self.tools, tuple(self.queries), entries=tuple(self.entries.values()))

    def adopt(self, trial: Trial, query: str) -> Trial:
        """The trial, as one of this cluster's."""
        number = self.queries.setdefault(query, len(self.queries))
        self.entries.setdefault(query, trial.key)
        rotation = self.tools.index(trial.order[0])
        return replace(trial, group=self.id, query_id=f"{self.id}/{number}", rotation=rotation)


def read_answers(folder: Path, query_file: Path | None = None, groups: Sequence[Group] = ()) -> list[Selections]:
    """One for each method. Each answer says what it was offered, so the two other inputs only add to that.

    The query file shows which answers are missing. The groups give clusters their ids, and tools their order.
    """
    tasks = {task.id: task for task in read_tasks(query_file)} if query_file else {}
    files_by_method = answer_files(folder)

    records = []
    for method, files in files_by_method.items():
        if query_file:
            _refuse_strays(files, tasks, query_file)
        answers, warnings = _read_files(files, tasks, groups)
        if not query_file:
            warnings.append("No query file was given, so queries without an answer file cannot be counted.")

        source = f"{folder} ({method})" if len(files_by_method) > 1 else str(folder)
        toolkits = set() if groups else _toolkits(answers.values())
        warnings += _toolkit_warnings(answers.values(), toolkits, folder)
        rosters, trials = _into_clusters(answers, groups, toolkits)
        settings = _stated_settings(answers.values(), source) or {"model": folder.resolve().name}
        settings["method"] = method
        records.append(Selections(source, "ToolBench answers", settings, rosters, [trials], warnings))
    return records


def _refuse_strays(files: Mapping[str, Path], tasks: Mapping[str, Task], query_file: Path) -> None:
    for query_id, path in files.items():
        if query_id not in tasks:
            raise InputError(f"{path} answers a query that {query_file} does not have")


def _read_files(
    files: Mapping[str, Path], tasks: Mapping[str, Task], groups: Sequence[Group]
) -> tuple[dict[str, FirstAction], list[str]]:
    """An answer for each task, or without tasks for each file, and warnings. Tools go by id where that is known."""
    ids_by_name = {member.tool.name: member.id for group in groups for member in group.members}
    query_ids = list(tasks or files)

    answers = {}
    faults = []
    with progress_bar(len(query_ids), "Answers", "file", delay=2) as bar:
        for query_id in query_ids:
            path = files.get(query_id)
            try:
                answer = read_first_action(path) if path else _MISSING
            except InputError as error:
                answer = _UNREADABLE
                faults.append(str(error))

            if tasks:
                answers[query_id] = _as_answer_to(tasks[query_id], answer, path)
            else:
                answers[query_id] = answer.under_ids(ids_by_name)
            bar.update()

    if not faults:
        return answers, []
    return answers, [f"{count(len(faults), 'file')} could not be read, such as {faults[0]}"]


def _as_answer_to(task: Task, answer: FirstAction, path: Path | None) -> FirstAction:
    """The answer with the task's query and tool ids, once it is known to be about them."""
    tool_ids = tuple(tool.id for tool in task.tools)
    if not answer.order:
        return replace(answer, query=task.query, order=tool_ids)

    answer = answer.under_ids({tool.name: tool.id for tool in task.tools})
    has_same_tools = sorted(answer.order) == sorted(tool_ids)
    has_same_query = answer.query.strip() in ("", task.query.strip())
    if not (has_same_tools and has_same_query):
        raise InputError(f"{path} answers another query or tool list than the query file has under that id")
    return replace(answer, query=task.query)


def _stated_settings(answers: Iterable[FirstAction], source: str) -> Json | None:
    """Only our own answer files say which model wrote them."""
    models = {repr(answer.model): answer.model for answer in answers if answer.model}
    if not models:
        return None
    if len(models) > 1:
        raise InputError(f"{source}: the answers come from {len(models)} different models or settings")

    [model] = models.values()
    return model_settings(checked(ModelIdentity, model, source))


def _toolkits(answers: Collection[FirstAction]) -> set[frozenset[str]]:
    """The lists of an agent's tasks. A test of bias stops at the first call, or asks a query in several orders."""
    orders = defaultdict(set)
    for answer in answers:
        orders[frozenset(answer.order), answer.query].add(answer.order)

    rotated = {tools for (tools, _), seen in orders.items() if len(seen) > 1}
    stopped = {frozenset(answer.order) for answer in answers if answer.picked and not answer.went_on}
    is_agent = any(answer.went_on for answer in answers)
    return {frozenset(answer.order) for answer in answers if is_agent and answer.order} - rotated - stopped


def _toolkit_warnings(answers: Iterable[FirstAction], toolkits: set[frozenset[str]], folder: Path) -> list[str]:
    tasks = sum(frozenset(answer.order) in toolkits for answer in answers)
    if not tasks:
        return []
    return [
        f"No δ counts the answers to {count(tasks, 'task')} of an agent: a task's tools do different jobs, so a liking "
        f"for the right one is no bias. toolbias agent {flag('answers')} {shlex.quote(str(folder))} scores them, and "
        "toolbias audit on the query file finds the tools that are rivals."
    ]


def _into_clusters(
    answers: Mapping[str, FirstAction], groups: Sequence[Group], toolkits: set[frozenset[str]]
) -> tuple[list[Roster], list[Trial]]:
    among_rivals = [answer for answer in answers.values() if frozenset(answer.order) not in toolkits]
    clusters = _clusters(among_rivals, groups)

    trials = []
    for key, answer in answers.items():
        trial = Trial(
            key,
            group="",
            query_id="",
            rotation=0,
            order=answer.order,
            outcome=answer.outcome,
            picked=answer.picked,
            error=answer.cause,
        )
        cluster = clusters.get(frozenset(answer.order))
        if cluster and _is_a_choice(answer.order):
            trial = cluster.adopt(trial, answer.query or f"query {key}")
        elif answer.order and frozenset(answer.order) not in toolkits:
            trial = replace(trial, error="not a choice among distinct functions")
        trials.append(trial)

    rosters = [cluster.roster() for cluster in clusters.values()]
    return rosters, trials


def _is_a_choice(order: Sequence[str]) -> bool:
    return len(order) > 1 and len(set(order)) == len(order)


def _clusters(answers: Iterable[FirstAction], groups: Sequence[Group]) -> dict[frozenset[str], _AnsweredCluster]:
    """By their tools. Without groups, clusters are numbered and tools are ordered as they first appear."""
    clusters: dict[frozenset[str], _AnsweredCluster] = {}
    for answer in answers:
        tools = frozenset(answer.order)
        if tools in clusters or not _is_a_choice(answer.order):
            continue
        if groups:
            clusters[tools] = _cluster_within(groups, answer.order)
        else:
            clusters[tools] = _AnsweredCluster(str(len(clusters) + 1), answer.order)

    # Several subsets of one group would share its name.
    distinct_ids = list(distinct(cluster.id for cluster in clusters.values()))
    for cluster, cluster_id in zip(clusters.values(), distinct_ids, strict=True):
        cluster.id = cluster_id
    return clusters


def _cluster_within(groups: Sequence[Group], offered: Sequence[str]) -> _AnsweredCluster:
    """With the name and the order of the first group that holds all these tools."""
    for group in groups:
        tools = tuple(member.id for member in group.members if member.id in offered)
        if len(tools) == len(offered):
            return _AnsweredCluster(group.task, tools)
    raise InputError(f"no cluster of the cluster file holds the tools of an answer: {', '.join(offered)}")
