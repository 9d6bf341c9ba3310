"""Finding a batch whose id was never stored, because the command was killed or the provider's answer was lost."""

import time
from collections.abc import Iterator
from itertools import takewhile
from typing import Literal

from toolbench.models.hosted.batch_api import BatchApi, RemoteBatch
from toolbench.runner.open_batches import BatchRecord
from toolbench.runner.retries import retrying

Unfound = Literal["never arrived", "cannot tell yet"]

ARRIVAL_SECONDS = 30.0  # that a provider is given to list an order which it has received
_LOOKS = 10
_LONG_AGO = 3600.0


def find_batch(api: BatchApi, record: BatchRecord) -> RemoteBatch | Unfound:
    is_recent = time.time() - record.sent < _LONG_AGO
    for _ in range(_LOOKS if is_recent else 0):
        found = retrying()(_look, api, record)
        if found != "never arrived":
            return found
        time.sleep(ARRIVAL_SECONDS / _LOOKS)
    return retrying()(_look, api, record)


def _look(api: BatchApi, record: BatchRecord) -> RemoteBatch | Unfound:
    """Anthropic's batches have no label, so one of the right size is known by its requests' ids, once it has ended."""
    unfound: Unfound = "never arrived"
    for batch in _made_since(api, record):
        if batch.label == record.label:
            return batch
        if batch.label is not None or batch.size != len(record.keys):
            continue

        requests = set() if batch.state == "running" else {result.request_id for result in api.results(batch)}
        if any(request.startswith(record.label) for request in requests):
            return batch
        if not requests and batch.result_paths:
            unfound = "cannot tell yet"
    return unfound


def _made_since(api: BatchApi, record: BatchRecord) -> Iterator[RemoteBatch]:
    """By the provider's own order and clock, since ours may be wrong."""
    if not record.newest_before:
        return api.newest_first()
    newest_id, created = record.newest_before
    not_older = takewhile(lambda batch: batch.created >= created, api.newest_first())
    return (batch for batch in not_older if batch.id != newest_id)
