"""A key of a valid record is renamed or moved. What it said is then read as before, or the report says otherwise."""

import copy
import json
import os
import random

import pytest

from tests.logs.shapes import SHAPES
from tests.logs.test_shapes import SAMPLES, WITH_CONTENT
from tests.logs.traffic import log
from toolbench.bias.sources.logs import RequestLog
from toolbench.catalogue.groups import Group
from toolbench.core.records import read_records
from toolbench.formats.logs.offers import undefined_endpoint
from toolbench.formats.logs.shapes import records_in

EDITS_TRIED = int(os.environ.get("LOG_EDITS", "25"))  # for each source; a large number tries all
ANCHOR = SHAPES["chat"](-1, ["anchor_a", "anchor_b"], "anchor_a")  # so that no log is refused as a whole


class Encoded(list):
    """Holds the value of a JSON text, so that the keys inside it can be edited too."""


def opened(value):
    if isinstance(value, dict):
        return {key: opened(item) for key, item in value.items()}
    if isinstance(value, list):
        return [opened(item) for item in value]
    if isinstance(value, str) and value.startswith(('{"', "[{")) and value.endswith(("}", "]")):
        return Encoded([opened(json.loads(value))])
    return value


def closed(value):
    if isinstance(value, Encoded):
        return json.dumps(closed(value[0]))
    if isinstance(value, dict):
        return {key: closed(item) for key, item in value.items()}
    return [closed(item) for item in value] if isinstance(value, list) else value


def key_paths(value, path=()):
    """Of the keys under which something stands that a report uses."""
    steps = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for step, item in steps:
        if isinstance(step, str) and any(word in json.dumps(item) for word in ("tide_", "Tide", "call", "use", "Oban")):
            yield (*path, step)
        yield from key_paths(item, (*path, step))


def edited(record, path, how):
    record = copy.deepcopy(record)
    holders = [record]
    for step in path[:-1]:
        holders.append(holders[-1][step])

    key = path[-1]
    value = holders[-1].pop(key)
    outer = [holder for holder in holders[:-1] if isinstance(holder, dict) and key not in holder]
    if how == "up" and outer:
        outer[-1][key] = value
    elif how == "down":
        holders[-1]["details"] = {key: value}
    elif how == "capital":
        holders[-1][key.title()] = value
    else:
        holders[-1]["x1"] = value
    return closed(record)


def reading(record):
    """What was read of the record, what was said of it, and whether a verdict would allow for a lost pick."""
    requests = RequestLog([log([ANCHOR, record])])
    members = tuple(undefined_endpoint(name, name) for name in ("anchor_a", "anchor_b", "tide_a", "tide_b"))
    clusters = requests.clusters([Group("sea", members)])
    selections = requests.selections(clusters)

    trials = [trial for trial in list(selections.trials)[1:] if trial.group]
    picks = [(trial.order, trial.picked) for trial in trials]
    queries = [selections.roster[trial.group].query(trial) for trial in trials]
    definitions = [endpoint.tool for endpoint in requests.endpoints]

    # A list that has lost a tool is a valid list, so all that can be said is that the pick had no rival.
    is_in_doubt = all(roster.unread for roster in selections.rosters) or clusters.unrivalled
    return picks, (queries, definitions), set(selections.warnings), is_in_doubt


def real_records(name):
    """The first request of each way of asking, which calls tide_b."""
    records = [record for line in read_records(SAMPLES / name) for record in records_in(line.value)]
    return [record for record in records if "Tide 0?" in json.dumps(record) and reading(record)[0]]


@pytest.mark.parametrize("source", [*SHAPES, *WITH_CONTENT])
def test_a_renamed_or_moved_key_loses_nothing_in_silence(source):
    records = [SHAPES[source](0, ["tide_a", "tide_b"], "tide_b")] if source in SHAPES else real_records(source)
    originals = [(opened(record), reading(record)) for record in records]
    ways = ("rename", "capital", "up", "down")
    edits = [(*original, path, how) for original in originals for path in key_paths(original[0]) for how in ways]
    assert edits

    silent = []
    for record, before, path, how in random.Random(source).sample(edits, min(EDITS_TRIED, len(edits))):
        picks, content, warnings, is_in_doubt = reading(edited(record, path, how))
        is_told = bool(warnings - before[2])
        if picks != before[0] and not (is_told and is_in_doubt):
            silent.append(("the pick", how, path))
        elif content != before[1] and not is_told:
            silent.append(("a query or a definition", how, path))
    assert silent == [], "\n".join(map(str, silent))
