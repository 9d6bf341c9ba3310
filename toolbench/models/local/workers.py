"""Workers on a running Ray cluster, each of which keeps a model loaded.

No cluster is started here: Ray's head listens on every interface and looks for a cloud's metadata service, and whether
that is acceptable is for its owner to say.
"""

import logging
import os
import sys
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import ray
import torch
from ray.exceptions import RayError, RayTaskError

from toolbench.core.errors import IncompleteError, InputError, RequestError
from toolbench.core.text import count, shorten
from toolbench.core.types import Case, Json, Reply
from toolbench.models.base import ModelOptions
from toolbench.models.local.model import LocalModel

Result = tuple[list[Reply | str], list[str]]  # for each case its reply or its error; and the model's notes

_DEATHS_IN_A_ROW = 3  # for each worker
_QUIET_SECONDS = 120


@dataclass(frozen=True)
class ModelSource:
    source: str
    options: ModelOptions
    identity: Json
    folder: str  # that relative paths start from
    unforced: int | None = None  # the output limit, if the model is to sample freely


class Worker:
    def __init__(self, threads: int) -> None:
        torch.set_num_threads(threads)
        self._job: ModelSource | None = None

    def load(self, job: ModelSource) -> None:
        if self._job == replace(job, unforced=None):
            return
        with suppress(OSError):  # another machine may not have it
            os.chdir(job.folder)
        self._job, self._model = None, LocalModel(job.source, job.options)
        if self._model.identity != job.identity:
            raise InputError(f"{job.source}: a worker has other weights under this name")
        self._model.open()
        self._job = replace(job, unforced=None)

    def answer(self, job: ModelSource, cases: list[Case], batch: int) -> Result:
        self.load(job)
        model = self._model.unforced(job.unforced) if job.unforced else self._model
        found = {id(case): answer for case, answer in model.replies(cases, batch)}
        answers = (found[id(case)] for case in cases)
        return [str(each) if isinstance(each, RequestError) else each for each in answers], model.notes([])


class Pool:
    def __init__(self, size: int, on_gpu: bool) -> None:
        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
        threads = cpus_each(nodes, size, on_gpu)
        actor = ray.remote(num_cpus=threads, num_gpus=int(on_gpu), scheduling_strategy="SPREAD")(Worker)
        self._hire = partial(actor.remote, threads)
        self._workers: list[Any] = [self._hire() for _ in range(size)]

    def run(self, job: ModelSource, shards: Sequence[list[Case]], batch: int) -> Iterator[tuple[list[Case], Result]]:
        """A worker gets a shard only once it has loaded the model. If it dies, the shard goes to the next one free."""
        waiting, idle, deaths = deque(shards), list[Any](), 0
        busy: dict[Any, tuple[Any, list[Case] | None]] = {w.load.remote(job): (w, None) for w in self._workers}
        while waiting or any(shard for _, shard in busy.values()):
            if not (ready := ray.wait(list(busy), timeout=_QUIET_SECONDS)[0]):
                if not any(shard for _, shard in busy.values()):
                    print(
                        "No worker has loaded the model yet. `ray status` shows if the cluster is full.",
                        file=sys.stderr,
                    )
                continue
            worker, shard = busy.pop(ended := ready[0])
            try:
                result = ray.get(ended)
            except RayTaskError as error:
                raise _explained(error.cause) from error
            except RayError as error:
                waiting.extendleft([shard] if shard else [])
                if (deaths := deaths + 1) > _DEATHS_IN_A_ROW * len(self._workers):
                    raise IncompleteError(f"Ray's workers keep dying: {shorten(str(error), 200)}") from error
                worker = self._replace(worker)
                busy[worker.load.remote(job)] = (worker, None)
            else:
                idle.append(worker)
                if shard:
                    deaths = 0
                    yield shard, result
            while waiting and idle:
                worker, shard = idle.pop(), waiting.popleft()
                busy[worker.answer.remote(job, shard, batch)] = (worker, shard)

    def _replace(self, worker: Any) -> Any:
        ray.kill(worker)
        self._workers = [*(other for other in self._workers if other is not worker), self._hire()]
        return self._workers[-1]


@cache
def pool(size: int, on_gpu: bool) -> Pool:
    """One for the whole command, so that the runs of a sweep share their workers."""
    if not ray.is_initialized():
        try:
            ray.init(address="auto", logging_level=logging.ERROR, log_to_driver=False)
        except ConnectionError as error:
            raise InputError(
                "--workers found no Ray cluster; start one with `ray start`, or set RAY_ADDRESS"
            ) from error
        except RayError as error:
            raise InputError(f"--workers cannot join the Ray cluster: {shorten(str(error), 200)}") from error
    return Pool(size, on_gpu)


def release() -> None:
    """Let the workers go, and their memory with them."""
    pool.cache_clear()
    ray.shutdown()


def cpus_each(nodes: Sequence[dict[str, float]], workers: int, on_gpu: bool) -> int:
    """The most CPUs that each of so many workers can have, since none can span two machines."""
    for cpus in range(int(max(node.get("CPU", 0) for node in nodes)), 0, -1):
        fits = (min(node.get("CPU", 0) // cpus, node.get("GPU", 0) if on_gpu else workers) for node in nodes)
        if sum(fits) >= workers:
            return cpus
    kind = "GPU" if on_gpu else "CPU"
    raise InputError(f"--workers {workers}: the Ray cluster has {count(int(sum(n.get(kind, 0) for n in nodes)), kind)}")


def _explained(cause: BaseException) -> Exception:
    text = f"on a Ray worker: {shorten(str(cause), 300)}"
    return InputError(text) if isinstance(cause, InputError) else IncompleteError(text)
