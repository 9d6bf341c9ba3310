"""A model that plays the APIs."""

import json
import threading
from collections import defaultdict
from collections.abc import Callable
from itertools import islice
from pathlib import Path

from toolbench.core.digests import digest
from toolbench.core.store import TrialLog
from toolbench.core.text import shorten
from toolbench.core.types import Case, Message, Reply
from toolbench.formats.call_text import first_object
from toolbench.inference.environments.base import (
    ApiRequest,
    Environment,
    Observation,
    Status,
    canonical,
    failure,
    from_envelope,
)
from toolbench.inference.environments.offline import Recordings, template_of
from toolbench.models.base import Model, folder_name, model_identity
from toolbench.models.prompts import prompt
from toolbench.runner.outcome import make_trial
from toolbench.runner.sender import Ask

_EXAMPLES = 3  # recorded calls that the prompt shows
_CHARACTERS = 700  # of each, and of the template
_TRIES = 3


class Simulator(Environment):
    """Its replies are kept under `root`, apart from recorded ones, so every strategy meets the same world."""

    def __init__(self, model: Model, root: Path, recordings: Recordings | None = None) -> None:
        self._model = model
        self._recordings = recordings
        self._log = TrialLog(root / folder_name(model, model.identity) / "trials.jsonl")
        self._locks = defaultdict[str, threading.Lock](threading.Lock)
        self.identity = {
            "kind": "simulator",
            "model": model_identity(model),
            "recordings": recordings.location if recordings else None,
        }
        self.note = f"No real tool is run. Responses that were not recorded are simulated by {model.name}."

    def open(self, reach: Callable[[Model], Ask]) -> None:
        self._ask = reach(self._model)
        self._replies = {trial.key: trial.replies[0] for trial in self._log}

    def close(self) -> None:
        self._model.close()

    def respond(self, request: ApiRequest) -> Observation:
        recorded = self._recordings.find(request) if self._recordings else None
        if recorded:
            return recorded

        messages = (Message("user", self._prompt(request)),)
        for attempt in range(_TRIES):
            key = digest(request.key, attempt)[:24]
            reply = self._reply(Case(key, messages, tools=()))
            seen = from_envelope(first_object(reply.text), "simulated")
            if seen.status != Status.BAD_RESPONSE:
                return seen
        return failure(Status.BAD_RESPONSE, "simulated")

    def _reply(self, case: Case) -> Reply:
        with self._locks[case.key]:
            if case.key not in self._replies:
                reply = self._ask(case)
                self._replies[case.key] = reply
                self._log.path.parent.mkdir(parents=True, exist_ok=True)
                self._log.append(make_trial(case, "no_call", None, [reply]))
            return self._replies[case.key]

    def _prompt(self, request: ApiRequest) -> str:
        target = request.target
        function = target.api.function("", target.tool)
        recorded = self._recordings.of(target) if self._recordings else {}
        shown = islice(recorded.items(), _EXAMPLES)
        examples = [f"{arguments} gave {_brief(reply)}" for arguments, reply in shown]
        return prompt(
            "simulate_api",
            name=function.name,
            description=function.description,
            parameters=json.dumps(function.parameters, ensure_ascii=False),
            template=_brief(template_of(target)),
            examples="\n".join(examples) or "none",
            arguments=canonical(request.arguments),
        )


def _brief(value: object) -> str:
    return shorten(json.dumps(value, ensure_ascii=False), _CHARACTERS)
