"""What is known of the study without its files: the published figures, and which file records which run."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

from toolbench.bias.metrics import DELTAS
from toolbench.bias.selections import Roster
from toolbench.core.digests import digest
from toolbench.core.files import read_json
from toolbench.core.types import Json
from toolbench.formats.toolbench.api import slug


@cache
def facts() -> Json:
    return dict(read_json(Path(__file__).with_name("published.json")))


def fingerprint(rosters: Sequence[Roster]) -> str:
    """Of the endpoints and the queries. Definitions are left out, since no copy of the study has them all."""
    return digest(sorted((sorted(map(slug, r.tools)), sorted(set(map(str.strip, r.queries)))) for r in rosters))[:16]


def published_beside(rosters: Sequence[Roster]) -> Json | None:
    """The published deltas of each model, if this is the study's benchmark."""
    if fingerprint(rosters) != facts()["benchmark"]:
        return None
    return {model["name"]: dict(zip(DELTAS, model["published"], strict=True)) for model in facts()["models"].values()}


RECORDED = "The study's selections, repaired"
