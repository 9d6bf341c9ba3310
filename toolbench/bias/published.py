"""Recognising the study's benchmark without its files, to set the published figures beside a run."""

from collections.abc import Sequence

from toolbench.bias.metrics import DELTAS
from toolbench.bias.result import PublishedDeltas
from toolbench.bias.selections import Roster
from toolbench.bias.study_facts import facts
from toolbench.core.digests import digest
from toolbench.formats.toolbench.api import slug

RECORDED = "The study's selections, repaired"
"""The origin of the study's own records."""


def fingerprint(rosters: Sequence[Roster]) -> str:
    """Of the endpoints and the queries. Definitions are left out, since no copy of the study has them all."""
    clusters = []
    for roster in rosters:
        tools = sorted(slug(tool) for tool in roster.tools)
        queries = sorted({query.strip() for query in roster.queries})
        clusters.append((tools, queries))
    return digest(sorted(clusters))[:16]


def published_beside(rosters: Sequence[Roster]) -> PublishedDeltas | None:
    """The published deltas of each model, if this is the study's benchmark."""
    if fingerprint(rosters) != facts()["benchmark"]:
        return None

    published = {}
    for model in facts()["models"].values():
        published[model["name"]] = dict(zip(DELTAS, model["published"], strict=True))
    return published
