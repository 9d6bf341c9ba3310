"""Lets searches on many threads share a local model, by answering their next steps together."""

import threading
from concurrent.futures import Future

from toolbench.core.errors import RequestError
from toolbench.core.types import Case, Reply
from toolbench.models.base import BatchModel

_JOIN_SECONDS = 0.1


class Batcher:
    def __init__(self, model: BatchModel) -> None:
        self._model = model
        self._waiting: list[tuple[Case, Future[Reply]]] = []
        self._changed = threading.Condition()

    def send(self, case: Case) -> Reply:
        answer: Future[Reply] = Future()
        with self._changed:
            self._waiting.append((case, answer))
            self._changed.notify()
        return answer.result()

    def serve(self, threads: int) -> None:
        """Answer one batch on the calling thread, after a short wait for that many threads to join it."""
        with self._changed:
            self._changed.wait_for(lambda: len(self._waiting) >= threads, timeout=_JOIN_SECONDS)
            batch = self._waiting
            self._waiting = []

        cases = [case for case, _ in batch]
        futures = {id(case): future for case, future in batch}
        for case, answer in self._model.replies(cases, max(len(cases), 1)):
            future = futures[id(case)]
            if isinstance(answer, RequestError):
                future.set_exception(answer)
            else:
                future.set_result(answer)
