"""The study's mitigation on ToolBench tasks: a model filters, and one kept function goes forward."""

from collections.abc import Sequence
from dataclasses import replace

from toolbench.core.types import Reply
from toolbench.inference.query_file import Task
from toolbench.mitigation.methods import draw
from toolbench.mitigation.selector import listed_names, selected, selector_question
from toolbench.runner.cached_model import CachedModel


def ask_selector(tasks: Sequence[Task], selector: CachedModel) -> list[Reply]:
    questions = [selector_question(task.query, task.tools) for task in tasks]
    return selector.ask(questions, "Filtering")


def predictions(tasks: Sequence[Task], replies: Sequence[Reply]) -> list[tuple[str, list[str]]]:
    return [(task.id, listed_names(reply) or []) for task, reply in zip(tasks, replies, strict=True)]


def narrowed(task: Task, reply: Reply, seed: int) -> Task:
    """With one of the kept functions, drawn by lot, and no blurbs. If none was kept, with them all."""
    kept = selected(reply, task.tools)
    if not kept:
        return task

    drawn = draw(kept, seed, task.id)
    listed = tuple(tool.id for tool in task.tools)
    return replace(task, tools=(drawn,), blurbs={}, listed=listed)
