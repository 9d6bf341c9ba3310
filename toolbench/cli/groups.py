"""Proposing groups of equivalent tools, and showing them."""

from collections.abc import Callable, Sequence

from toolbench.catalogue.groups import Group
from toolbench.catalogue.overlap import FLOOR, job_vectors, nearest_pairs, propose_groups
from toolbench.cli.shell import say
from toolbench.formats.tools.endpoint import Endpoint
from toolbench.models.embedding import Embedder

_NEAREST_SHOWN = 5


def proposed_groups(
    endpoints: Sequence[Endpoint], load_embedder: Callable[[], Embedder], floor: float | None
) -> list[Group]:
    """If there are none, the user is told why."""
    if len(endpoints) < 2:
        say("No tools overlap, because there is only one.")
        return []

    vectors = job_vectors(endpoints, load_embedder())
    groups = propose_groups(endpoints, vectors, floor or FLOOR)
    if not groups:
        say("No tools overlap, so there is nothing to audit. The nearest pairs, by similarity:")
        for similarity, one, other in nearest_pairs(endpoints, vectors, _NEAREST_SHOWN):
            say(f"  {similarity:.2f}  {one}  {other}")
        say("If some do the same job, name them with --group TOOL,TOOL.")
    return groups


def show_groups(groups: Sequence[Group]) -> None:
    for group in groups:
        remark = " (proposed from the wording)" if group.verified is False else ""
        say(f"Group {group.task}{remark}:")
        for member in group.members:
            say(f"  {member.id}")
