"""Sending batches. Neither provider can tell a repeated order from a new one, so none is repeated blindly."""

import secrets
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from toolbench.core.errors import RequestError
from toolbench.core.progress import progress_bar
from toolbench.core.types import Usage
from toolbench.models.hosted.batch_api import BatchApi, RemoteBatch
from toolbench.runner.batches.allowance import Claim
from toolbench.runner.budget import total_cost
from toolbench.runner.open_batches import BatchRecord, OpenBatch, request_id
from toolbench.runner.retries import retrying

_TOO_LARGE = 413


class _InDoubtError(Exception):
    """The order may have been accepted. This is no RequestError, so it is not tried again."""


@dataclass(frozen=True)
class Submitter:
    api: BatchApi
    folder: Path
    location: str

    def submit(self, claims: Sequence[Claim], *, progress: bool) -> None:
        """In as few batches as the provider's limits allow. Raises RequestError at the first that it does not take."""
        most_requests = self.api.most_requests
        with progress_bar(len(claims), "Submitting", "request", show=progress, delay=1) as bar:
            while claims:
                label = secrets.token_hex(12)
                entries = self._entries(label, claims[:most_requests])
                try:
                    self._send(label, claims[: len(entries)], entries)
                except RequestError as error:
                    if error.status != _TOO_LARGE or len(entries) == 1:
                        raise
                    most_requests = len(entries) // 2  # a proxy's limit may be below the provider's
                else:
                    claims = claims[len(entries) :]
                    bar.update(len(entries))

    def _entries(self, label: str, claims: Sequence[Claim]) -> list[bytes]:
        """As many as fit, and at least one."""
        entries: list[bytes] = []
        size = 0
        for number, claim in enumerate(claims):
            entry = self.api.entry(request_id(label, number), claim.case)
            size += len(entry) + 1
            if entries and size > self.api.most_bytes:
                break
            entries.append(entry)
        return entries

    def _send(self, label: str, claims: Sequence[Claim], entries: Sequence[bytes]) -> None:
        order = retrying()(self.api.prepare, label, entries)
        newest = retrying()(lambda: next(self.api.newest_first(), None))

        # The record comes first, so that after a kill the next command looks for the batch before it sends another.
        batch = OpenBatch(self.folder, self._record(label, claims, newest))
        batch.begin([claim.case for claim in claims])
        try:
            accepted = retrying()(self._create, order)
        except _InDoubtError as doubt:
            raise RequestError(f"{doubt}; the next command checks whether it arrived", "stop") from None
        except RequestError:
            batch.close()
            raise

        batch.record.id = accepted.id
        batch.save()

    def _create(self, order: bytes) -> RemoteBatch:
        try:
            return self.api.create(order)
        except RequestError as error:
            if _is_refusal(error):
                raise
            raise _InDoubtError(error) from None

    def _record(self, label: str, claims: Sequence[Claim], newest: RemoteBatch | None) -> BatchRecord:
        prompt = sum(claim.most.input_tokens for claim in claims) // len(claims)
        return BatchRecord(
            label=label,
            location=self.location,
            sent=time.time(),
            newest_before=(newest.id, newest.created) if newest else None,
            tokens=sum(claim.tokens for claim in claims),
            most=Usage(prompt, claims[0].most.output_tokens, cache_write_tokens=prompt),
            usd=total_cost([claim.usd for claim in claims]),
            keys=[claim.case.key for claim in claims],
        )


def _is_refusal(error: RequestError) -> bool:
    """Whether the provider surely made no batch. After a server's error or a timeout, it may have."""
    status = error.status or 0
    return status == 529 or (400 <= status < 500 and error.remedy != "retry")
