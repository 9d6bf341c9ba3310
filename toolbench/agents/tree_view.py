"""Each strategy's search on each task, as folds for the page."""

from collections.abc import Iterator

from toolbench.agents.answers import Answer
from toolbench.agents.contest import Contest
from toolbench.core.text import count, shorten
from toolbench.inference.environments.base import Status
from toolbench.inference.search.tree import Node
from toolbench.report.document import Branch, Fold

_SHOWN = 240  # characters of a thought, call or result
_SHOWN_OF_AN_ANSWER = 4 * _SHOWN
_SHOWN_OF_A_QUERY = 110


def search_trees(contest: Contest) -> list[Fold]:
    return [_task_fold(contest, number) for number in range(len(contest.tasks))]


def _task_fold(contest: Contest, number: int) -> Fold:
    task = contest.tasks[number]
    measure = contest.measure
    scores = [entrant.scores[measure][number] for entrant in contest.entrants]

    searches = []
    for entrant, score in zip(contest.entrants, scores, strict=True):
        if answer := entrant.answers.get(task["id"]):
            queries = "one path kept" if answer.queries is None else count(answer.queries, "query", "queries")
            branches = list(_branches_below(answer.root, level=0))
            searches.append(Fold(f"{entrant.name}: {_ending(answer, score)}, {queries}", branches))

    lines = [Branch(0, task["query"])]
    if task["key"]:
        lines.append(Branch(0, f"Right answer: {task['key']['answer']}"))
    title = f"{task['id']} ({sum(scores):g} of {len(scores)}): {shorten(task['query'], _SHOWN_OF_A_QUERY)}"
    return Fold(title, lines, searches)


def _ending(answer: Answer, score: float) -> str:
    if answer.passed:
        return "answered" if score == 1 else f"answered, but scored {score:.2g}"
    return "gave up" if answer.gave_up else "no answer"


def _branches_below(parent: Node, level: int) -> Iterator[Branch]:
    """Only a fork indents."""
    is_fork = len(parent.children) > 1
    if is_fork:
        level += 1

    for node in parent.children:
        is_name_of_call = node.node_type == "Action" and node.children
        shown = node.children[0] if is_name_of_call else node
        text, tone = _text_and_tone(shown)
        yield Branch(level, text, tone, starts=is_fork)
        yield from _branches_below(shown, level)


def _text_and_tone(node: Node) -> tuple[str, str]:
    if node.observation_code == Status.REJECTED:
        return shorten(f"The request was rejected: {node.observation}", _SHOWN), "loss"
    if node.observation is None:
        return _one_line(node.description, _SHOWN) or "(an empty reply)", "quiet"
    if node.observation_code == Status.ANSWER:
        return _one_line(node.call, _SHOWN_OF_AN_ANSWER), "gain"
    if node.observation_code == Status.GIVE_UP:
        return _one_line(node.call, _SHOWN), "loss"

    text = f"{_one_line(node.call, _SHOWN)} → {shorten(str(node.observation), _SHOWN)}"
    if node.source == "simulated":
        text += " [simulated]"
    return text, "loss" if node.observation_code else ""


def _one_line(text: str, width: int) -> str:
    return shorten(" ".join(text.split()), width)
