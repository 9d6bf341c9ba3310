"""What the runner asks of a provider that takes requests in batches. Every method may raise RequestError."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

from toolbench.core.errors import Argument, InputError, RequestError
from toolbench.core.types import Case, Json, Reply
from toolbench.models.base import Model
from toolbench.models.hosted.providers import PROVIDERS

BatchState = Literal["running", "done", "expired", "cancelled", "failed"]


@dataclass(frozen=True, kw_only=True)
class RemoteBatch:
    """A batch as its provider reports it."""

    id: str
    created: float  # by the provider's clock
    state: BatchState
    size: int  # in requests
    answered: int  # requests that got a reply, and so are paid for
    label: str | None = None  # None where the provider keeps no labels
    result_paths: tuple[str, ...] = ()
    cause: str = ""  # of a failure
    queue_tokens: int | None = None  # the most that the account may have waiting, if it failed for that


@dataclass(frozen=True)
class BatchResult:
    request_id: str
    answer: Json | RequestError | None  # None if the batch ended before the request ran


class BatchApi(Protocol):
    most_requests: int
    most_bytes: int  # of the entries, with one byte between each two

    def entry(self, request_id: str, case: Case) -> bytes:
        """One request, as it stands in a batch."""

    def prepare(self, label: str, entries: Sequence[bytes]) -> bytes:
        """The order that `create` takes. This costs nothing, so it may be repeated."""

    def create(self, order: bytes) -> RemoteBatch:
        """Each call that reaches the provider is paid for."""

    def retrieve(self, batch_id: str) -> RemoteBatch: ...

    def newest_first(self) -> Iterator[RemoteBatch]:
        """All the batches that the key can see."""

    def results(self, batch: RemoteBatch) -> Iterator[BatchResult]:
        """Those that can still be read of a batch that has ended, in any order."""

    def reply(self, case: Case, answer: Json | RequestError) -> Reply:
        """As if the case had been asked directly, and had got this answer."""


def batch_api_of(model: Model) -> BatchApi:
    api: BatchApi | None = getattr(model, "batch_api", None)
    if api is None:
        providers = " and ".join(f"{name}:" for name, provider in PROVIDERS.items() if provider.has_batches)
        raise InputError(Argument("batch"), f" is for {providers} models, not {model.name}")
    return api
