"""How far the shares can be off where a server's lists of tokens hid some probability, or it was not worth asking."""

from collections import defaultdict
from collections.abc import Iterable

from toolbench.bias.result import UnseenMass
from toolbench.bias.selections import Roster
from toolbench.core.types import Trial


class UnseenCounter:
    def __init__(self, rosters: Iterable[Roster]) -> None:
        self._own_tools = {roster.id: roster.tools for roster in rosters}
        self._trials = 0
        self._seen = defaultdict[str, float](float)  # by cluster
        self._unseen = defaultdict[str, float](float)

    def add(self, trial: Trial) -> None:
        for reply in trial.replies:
            if trial.group and reply.probabilities and reply.raw and "unseen_mass" in reply.raw:
                self._trials += 1
                own_tools = self._own_tools[trial.group]
                self._seen[trial.group] += sum(reply.probabilities.get(tool, 0) for tool in own_tools)
                self._unseen[trial.group] += reply.raw["unseen_mass"]

    def to_json(self) -> UnseenMass | None:
        if not self._trials:
            return None
        # A share moves most if all that is unseen belongs to a tool that has none of what was seen.
        errors = [unseen / (unseen + self._seen[cluster]) for cluster, unseen in self._unseen.items() if unseen]
        return {"mean": sum(self._unseen.values()) / self._trials, "share_error": max(errors, default=0.0)}
