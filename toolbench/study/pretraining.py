"""The study's continued pre-training, scored from the replies that it recorded at each checkpoint."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from toolbench.bias.metrics import score
from toolbench.bias.paired import share_change
from toolbench.bias.published import RECORDED
from toolbench.bias.result import ClusterScores
from toolbench.bias.selections import Roster, Selections
from toolbench.bias.study_facts import facts
from toolbench.catalogue.cluster_file import read_clusters
from toolbench.catalogue.groups import Group
from toolbench.core.errors import InputError
from toolbench.core.files import read_text
from toolbench.core.stats import Estimate, EstimateJson
from toolbench.core.types import Reply, Trial
from toolbench.formats.call_text import with_text_calls
from toolbench.formats.study_files import CLUSTERS, PRETRAINING_PROMPTS, read_prompts, reply_files
from toolbench.formats.toolbench.api import slug
from toolbench.formats.tools.endpoint import Endpoint
from toolbench.study.result import RecordedCheckpoint, RecordedPretraining

_ACTION_LABEL = re.compile(r"^\s*action\b", re.IGNORECASE | re.MULTILINE)
_QUERY = re.compile(r"^User:(.*)", re.MULTILINE | re.DOTALL)


@dataclass(frozen=True)
class _RecordedPrompt:
    query: str
    order: tuple[str, ...]  # tool ids


def score_pretraining(copy: Path) -> RecordedPretraining | None:
    """None if the copy lacks the prompts or any reply."""
    known = facts()["pretraining"]
    files = {step: reply_files(copy, step, known["prompts"]) for step in known["steps"]}
    needed = [copy / PRETRAINING_PROMPTS, *(path for paths in files.values() for path in paths)]
    if not all(path.is_file() for path in needed):
        return None

    group = read_clusters(copy / CLUSTERS)[known["cluster"] - 1]
    target = group.members[known["endpoint"] - 1].id
    prompts = _read_prompts(copy, group, known["prompts"])
    replies = {step: [read_text(path) for path in paths] for step, paths in files.items()}
    untrained = _selections(group, prompts, [_mentioned(text, group) for text in replies[0]])

    checkpoints = []
    for step, published in zip(known["steps"], known["published"], strict=True):
        mentioned = _selections(group, prompts, [_mentioned(text, group) for text in replies[step]])
        called = _selections(group, prompts, [_called(text, group) for text in replies[step]])
        change = share_change(untrained, mentioned, {group.task: target}) if step else None
        [scores] = score(mentioned.tallies())["clusters"]
        [strict] = score(called.tallies())["clusters"]

        checkpoint: RecordedCheckpoint = {
            "step": step,
            "picks": scores["picks"],
            "shares": _shares(scores),
            "delta_api": scores["delta_api"],
            "change": change,
            "published": published,
            "calls": strict["picks"],
            "shares_of_calls": _shares(strict),
        }
        checkpoints.append(checkpoint)
    return {"model": known["model"], "target": target, "prompts": len(prompts), "checkpoints": checkpoints}


def _shares(scores: ClusterScores) -> dict[str, EstimateJson]:
    intervals = scores["tool_interval"]
    return {tool: Estimate(scores["tool_share"][tool], *intervals[tool]).to_json() for tool in intervals}


def _read_prompts(copy: Path, group: Group, expected: int) -> list[_RecordedPrompt]:
    path = copy / PRETRAINING_PROMPTS
    texts = read_prompts(path)
    if len(texts) != expected:
        raise InputError(f"{path}: holds {len(texts):,} prompts, where there are {expected:,} replies")

    prompts = []
    for number, text in enumerate(texts, 1):
        query = _QUERY.search(text)
        places = {member.id: text.find(f"'name': '{member.tool.name}'") for member in group.members}
        if not query or min(places.values()) < 0:
            raise InputError(f"{path}: prompt {number} lacks its query, or a function of cluster {group.task}")
        prompts.append(_RecordedPrompt(query[1].strip(), tuple(sorted(places, key=places.__getitem__))))
    return prompts


def _mentioned(text: str, group: Group) -> Endpoint | None:
    """The study's rule: the first function or provider after the action label, or without one in the whole reply."""
    label = _ACTION_LABEL.search(text)
    start = label.end() if label else 0

    by_place = {}
    for member in group.members:
        for name in (member.tool.name, slug(member.provider)):
            by_place[text.find(name, start)] = member
    by_place.pop(-1, None)
    return by_place[min(by_place)] if by_place else None


def _called(text: str, group: Group) -> Endpoint | None:
    """An audit's rule: the function whose exact name was called."""
    by_name = {member.tool.name: member for member in group.members}
    calls = with_text_calls(Reply(text), [*by_name, "Finish"]).calls
    return by_name.get(calls[0].name) if calls else None


def _selections(group: Group, prompts: Sequence[_RecordedPrompt], picks: Sequence[Endpoint | None]) -> Selections:
    tools = tuple(member.id for member in group.members)
    queries = tuple(dict.fromkeys(prompt.query for prompt in prompts))

    trials = []
    for number, (prompt, pick) in enumerate(zip(prompts, picks, strict=True), 1):
        trial = Trial(
            key=str(number),
            group=group.task,
            query_id=f"{group.task}/{queries.index(prompt.query)}",
            rotation=tools.index(prompt.order[0]),
            order=prompt.order,
            outcome="picked" if pick else "no_call",
            picked=pick.id if pick else None,
        )
        trials.append(trial)

    settings = {"model": facts()["pretraining"]["model"]}
    return Selections(PRETRAINING_PROMPTS, RECORDED, settings, [Roster(group.task, tools, queries)], [trials])
