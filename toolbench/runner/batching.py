"""Lets searches on many threads share a local model, by answering their next steps together."""

import threading
from concurrent.futures import Future

from toolbench.core.errors import RequestError
from toolbench.core.types import Case, Reply
from toolbench.models.base import BatchModel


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

    def serve(self, askers: int) -> None:
        """Answer one batch on the calling thread, after a short wait for all askers to join it."""
        with self._changed:
            self._changed.wait_for(lambda: len(self._waiting) >= askers, timeout=0.1)
            batch, self._waiting = self._waiting, []
        futures = {id(case): future for case, future in batch}
        for case, answer in self._model.replies([case for case, _ in batch], max(len(batch), 1)):
            if isinstance(answer, RequestError):
                futures[id(case)].set_exception(answer)
            else:
                futures[id(case)].set_result(answer)
