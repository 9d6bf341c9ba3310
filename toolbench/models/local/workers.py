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

from toolbench.core.errors import Argument, IncompleteError, InputError, RequestError
from toolbench.core.text import count, shorten
from toolbench.core.types import Case, Reply
from toolbench.models.base import ModelIdentity, ModelOptions, Sampling
from toolbench.models.local.model import LocalModel

ShardReplies = tuple[list[Reply | str], list[str]]  # for each case its reply or its error; and the model's notes

_DEATHS_IN_A_ROW = 3  # for each worker
_QUIET_SECONDS = 120
_NONE_LOADED = "No worker has loaded the model yet. `ray status` shows if the cluster is full."


@dataclass(frozen=True)
class ModelSource:
    source: str
    options: ModelOptions
    identity: ModelIdentity
    folder: str  # that relative paths start from
    unforced: int | None = None  # the output limit, if the model is to sample freely
    further_samplings: tuple[Sampling, ...] = ()


class Worker:
    def __init__(self, threads: int) -> None:
        torch.set_num_threads(threads)
        self._loaded: ModelSource | None = None

    def load(self, wanted: ModelSource) -> None:
        weights = replace(wanted, unforced=None, further_samplings=())
        if self._loaded == weights:
            return

        with suppress(OSError):  # another machine may not have it
            os.chdir(wanted.folder)
        self._loaded = None
        self._model = LocalModel(wanted.source, wanted.options)
        if self._model.identity != wanted.identity:
            raise InputError(f"{wanted.source}: a worker has other weights under this name")
        self._model.open()
        self._loaded = weights

    def answer(self, wanted: ModelSource, cases: list[Case], batch: int) -> ShardReplies:
        self.load(wanted)
        self._model.further_samplings = wanted.further_samplings
        model = self._model.unforced(wanted.unforced) if wanted.unforced else self._model
        found = {id(case): answer for case, answer in model.replies(cases, batch)}
        in_order = [found[id(case)] for case in cases]
        answers = [str(each) if isinstance(each, RequestError) else each for each in in_order]
        return answers, model.notes([])


class Pool:
    def __init__(self, size: int, on_gpu: bool) -> None:
        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
        threads = cpus_each(nodes, size, on_gpu)
        actor = ray.remote(num_cpus=threads, num_gpus=int(on_gpu), scheduling_strategy="SPREAD")(Worker)
        self._hire = partial(actor.remote, threads)
        self._workers: list[Any] = [self._hire() for _ in range(size)]

    def run(
        self, model: ModelSource, shards: Sequence[list[Case]], batch: int
    ) -> Iterator[tuple[list[Case], ShardReplies]]:
        """A worker gets a shard only once it has loaded the model. If it dies, the shard goes to the next one free."""
        waiting = deque(shards)
        idle: list[Any] = []
        deaths = 0
        # For each call under way, its worker and its shard. A call that loads the model has no shard.
        busy: dict[Any, tuple[Any, list[Case] | None]] = {
            worker.load.remote(model): (worker, None) for worker in self._workers
        }

        def is_answering() -> bool:
            return any(shard for _, shard in busy.values())

        while waiting or is_answering():
            ended, _ = ray.wait(list(busy), timeout=_QUIET_SECONDS)
            if not ended:
                if not is_answering():
                    print(_NONE_LOADED, file=sys.stderr)
                continue

            worker, shard = busy.pop(ended[0])
            try:
                result = ray.get(ended[0])
            except RayTaskError as error:
                raise _explained(error.cause) from error
            except RayError as error:
                if shard:
                    waiting.appendleft(shard)
                deaths += 1
                if deaths > _DEATHS_IN_A_ROW * len(self._workers):
                    raise IncompleteError(f"Ray's workers keep dying: {shorten(str(error), 200)}") from error
                worker = self._replace(worker)
                busy[worker.load.remote(model)] = (worker, None)
            else:
                idle.append(worker)
                if shard:
                    deaths = 0
                    yield shard, result

            while waiting and idle:
                worker = idle.pop()
                shard = waiting.popleft()
                busy[worker.answer.remote(model, shard, batch)] = (worker, shard)

    def _replace(self, worker: Any) -> Any:
        ray.kill(worker)
        self._workers = [other for other in self._workers if other is not worker]
        self._workers.append(self._hire())
        return self._workers[-1]


@cache
def pool(size: int, on_gpu: bool) -> Pool:
    """One for the whole command, so that the runs of a sweep share their workers."""
    if not ray.is_initialized():
        try:
            ray.init(address="auto", logging_level=logging.ERROR, log_to_driver=False)
        except ConnectionError as error:
            cause = " found no Ray cluster; start one with `ray start`, or set RAY_ADDRESS"
            raise InputError(Argument("workers"), cause) from error
        except RayError as error:
            cause = f" cannot join the Ray cluster: {shorten(str(error), 200)}"
            raise InputError(Argument("workers"), cause) from error
    return Pool(size, on_gpu)


def release() -> None:
    """Let the workers go, and their memory with them."""
    pool.cache_clear()
    ray.shutdown()


def cpus_each(nodes: Sequence[dict[str, float]], workers: int, on_gpu: bool) -> int:
    """The most CPUs that each of so many workers can have, since none can span two machines."""
    most = int(max(node.get("CPU", 0) for node in nodes))
    for cpus in range(most, 0, -1):
        places = sum(_places(node, cpus, on_gpu) for node in nodes)
        if places >= workers:
            return cpus

    kind = "GPU" if on_gpu else "CPU"
    total = int(sum(node.get(kind, 0) for node in nodes))
    raise InputError(Argument("workers", workers), f": the Ray cluster has {count(total, kind)}")


def _places(node: dict[str, float], cpus: int, on_gpu: bool) -> float:
    """How many workers with so many CPUs fit on one machine."""
    by_cpu = node.get("CPU", 0) // cpus
    return min(by_cpu, node.get("GPU", 0)) if on_gpu else by_cpu


def _explained(cause: BaseException) -> Exception:
    text = f"on a Ray worker: {shorten(str(cause), 300)}"
    return InputError(text) if isinstance(cause, InputError) else IncompleteError(text)
