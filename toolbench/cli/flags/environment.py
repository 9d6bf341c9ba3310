"""The flags that say what answers a model's calls."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from cyclopts import Group, Parameter

from toolbench.cli.flags.model import second_model
from toolbench.cli.flags.values import Fraction, Switch
from toolbench.core.errors import InputError, flag
from toolbench.inference.environments.altered import Compression, Failing, Filtering
from toolbench.inference.environments.base import Environment
from toolbench.inference.environments.live import Live
from toolbench.inference.environments.offline import Offline, Recordings
from toolbench.inference.environments.service import Service
from toolbench.inference.environments.simulator import Simulator
from toolbench.inference.query_file import Task

_EXCLUSIVE = ("simulator", "service_url", "use_rapidapi_key", "api_customization")


@Parameter(name="*", group=Group("Tools", sort_key=2))
@dataclass(frozen=True, kw_only=True)
class EnvironmentFlags:
    cache: Path | None = None
    "A StableToolBench response cache. What it has recorded is used first, offline or with --simulator."
    simulator: str | None = None
    "provider:name of a model that plays the APIs."
    simulator_url: str | None = None
    "Its server."
    service_url: str | None = None
    "A StableToolBench virtual server or ToolBench service. The key is read from TOOLBENCH_KEY."
    use_rapidapi_key: Switch = False
    "Call RapidAPI itself, with the key in RAPIDAPI_KEY (in qa_pipeline.py, --rapidapi-key). It needs the tool tree."
    api_customization: Switch = False
    "Call the url in each API's definition, with no key."
    failure_rate: Fraction = 0.0
    "The share of calls that are made to fail, drawn from the seed."
    observ_compress_method: Compression = "truncate"
    "Results are always cut. filter first drops the keys that the API's schema lacks, and random does so for half."

    @property
    def is_seeded(self) -> bool:
        return bool(self.failure_rate or self.simulator or self.observ_compress_method == "random")

    def build(
        self,
        tasks: Sequence[Task],
        folder: Path,
        seed: int,
        tree: Path | None,
        toolbench_key: str = "",
        rapidapi_key: str = "",
    ) -> Environment:
        """`folder` keeps a simulator's replies. A key that is given comes before its variable."""
        sources = self._sources()
        if len(sources) > 1:
            raise InputError(f"{flag(sources[0])} and {flag(sources[1])} cannot be used together")
        simulator = second_model("simulator", self.simulator, self.simulator_url, seed)
        recordings = Recordings(self.cache) if self.cache else None

        environment: Environment
        if self.service_url:
            key = toolbench_key or os.environ.get("TOOLBENCH_KEY", "")
            environment = Service(self.service_url, key, self.observ_compress_method)
        elif self.use_rapidapi_key or self.api_customization:
            environment = self._live(tasks, rapidapi_key)
        elif simulator:
            environment = Simulator(simulator, folder, recordings)
        else:
            environment = Offline(recordings)
        return self.failing(self._compressed(environment, tree, seed), seed)

    def failing(self, environment: Environment, seed: int) -> Environment:
        return Failing(environment, self.failure_rate, seed) if self.failure_rate else environment

    def _sources(self) -> list[str]:
        """The flags that each want to supply the responses. A cache goes well with a simulator."""
        sources = [name for name in _EXCLUSIVE if getattr(self, name)]
        if self.cache and sources != ["simulator"]:
            sources.append("cache")
        return sources

    def _live(self, tasks: Sequence[Task], given_key: str) -> Live:
        targets = [target for task in tasks for target in task.targets.values()]
        if not self.use_rapidapi_key:
            return Live(targets)

        key = (given_key or os.environ.get("RAPIDAPI_KEY", "")).strip()
        if not key:
            raise InputError("--use-rapidapi-key needs a key; set RAPIDAPI_KEY")
        return Live(targets, key)

    def _compressed(self, environment: Environment, tree: Path | None, seed: int) -> Environment:
        if self.observ_compress_method == "truncate":
            return environment
        if not self._sources():
            environment.note += " Such values fit their schema, so --observ-compress-method has no effect."
            return environment

        examples = tree.resolve().parent / "response_examples" if tree else None
        return Filtering(environment, self.observ_compress_method, examples, seed)
