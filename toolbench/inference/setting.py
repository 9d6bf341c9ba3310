"""What every strategy in a comparison works under."""

from dataclasses import dataclass

from typing_extensions import TypedDict

from toolbench.inference.environments.base import Environment, EnvironmentIdentity
from toolbench.inference.search.harness import Limits

_PLAIN_OFFLINE: EnvironmentIdentity = {"kind": "offline", "recordings": None}


class LimitsJson(TypedDict):
    depth: int  # nodes
    queries: int  # for one task
    observation: int  # characters of a tool's result
    first_call_only: bool


class SearchSettingJson(TypedDict):
    system_prompt: str
    limits: LimitsJson
    environment: EnvironmentIdentity | None  # None for offline tools with no recordings


@dataclass(frozen=True)
class SearchSetting:
    system_prompt: str
    limits: Limits
    environment: Environment

    def to_json(self) -> SearchSettingJson:
        environment = self.environment.identity
        return {
            "system_prompt": self.system_prompt,
            "limits": {
                "depth": self.limits.depth,
                "queries": self.limits.queries,
                "observation": self.limits.observation,
                "first_call_only": self.limits.first_call_only,
            },
            "environment": None if environment == _PLAIN_OFFLINE else environment,
        }
