"""Routing in process, for tools that are Python functions."""

import asyncio
import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import wraps
from pathlib import Path
from typing import Any, TypeVar, cast

from toolbench.balance.call_log import CallLog, TryOutcome
from toolbench.balance.counts import Counts
from toolbench.balance.routing import Route, RoutedCall
from toolbench.balance.translation import Place, Translation
from toolbench.core.errors import InputError
from toolbench.core.types import Json

Neutral = TypeVar("Neutral", bound=Callable[..., Any])


class NoProviderError(Exception):
    """No member of the group can take the call's arguments."""


@dataclass(frozen=True)
class Member:
    """One provider's function. The other fields are those of a member in a gateway file."""

    function: Callable[..., Any]
    _: KW_ONLY
    name: str | None = None  # in the counts and the log; the function's own if not given
    weight: float = 1
    arguments: Mapping[str, Place] | None = None
    values: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    fixed: Mapping[str, Any] = field(default_factory=dict)
    joined: Mapping[str, Sequence[str]] = field(default_factory=dict)


def routed(
    members: Iterable[Member | Callable[..., Any]],
    *,
    retry: bool = False,
    timeout: float | None = None,
    counts: str | Path | None = None,
    log: str | Path | None = None,
) -> Callable[[Neutral], Neutral]:
    """Decorates a function with no body, whose name, docstring and signature are the tool that the model sees.

    Each call goes to one of `members`. With `retry`, one that raises or outlasts `timeout` seconds is followed by a
    sibling. If all fail, the last one's exception is raised.
    """
    listed = [member if isinstance(member, Member) else Member(member) for member in members]

    def decorate(neutral: Neutral) -> Neutral:
        by_name = _by_name(neutral.__name__, listed)
        weights = {name: member.weight for name, member in by_name.items()}
        route = Route(neutral.__name__, weights, retry, Counts(counts), log=CallLog(log) if log else None)
        group = _FunctionGroup(route, inspect.signature(neutral), by_name)

        @wraps(neutral)
        def call(*args: Any, **kwargs: Any) -> Any:
            return group.call(group.named(args, kwargs))

        @wraps(neutral)
        async def acall(*args: Any, **kwargs: Any) -> Any:
            return await group.acall(group.named(args, kwargs), timeout)

        if inspect.iscoroutinefunction(neutral):
            return cast(Neutral, acall)
        if timeout is not None or any(inspect.iscoroutinefunction(member.function) for member in listed):
            raise InputError(f"{route.name}: should be an async def, to have a timeout or an async member")
        return cast(Neutral, call)

    return decorate


class _FunctionGroup:
    def __init__(self, route: Route, signature: inspect.Signature, members: Mapping[str, Member]) -> None:
        self._route = route
        self._signature = signature
        self._functions = {name: member.function for name, member in members.items()}
        self._translations = {name: _translation(member) for name, member in members.items()}

        parameters = signature.parameters.values()
        if any(parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD) for parameter in parameters):
            raise InputError(f"{route.name}: each parameter needs a name, so *args and **kwargs cannot be used")
        for name, translation in self._translations.items():
            problem = translation.misfit(signature.parameters, required=_required(signature))
            if problem:
                raise InputError(f"{route.name}: {name} {problem}")

    def named(self, args: tuple[Any, ...], kwargs: Json) -> Json:
        bound = self._signature.bind(*args, **kwargs)
        bound.apply_defaults()
        return bound.arguments

    def call(self, arguments: Json) -> Any:
        with RoutedCall(self._route, arguments, self._translations) as call:
            failure: Exception = NoProviderError(call.refusal())
            while assignment := call.next_try():
                try:
                    result = self._functions[assignment.member](**assignment.arguments)
                except Exception as error:
                    failure = error
                    call.record(_outcome_of(error))
                else:
                    call.record("ok")
                    return result
            raise failure

    async def acall(self, arguments: Json, timeout: float | None) -> Any:
        with RoutedCall(self._route, arguments, self._translations) as call:
            failure: Exception = NoProviderError(call.refusal())
            while assignment := await call.anext_try():
                try:
                    async with asyncio.timeout(timeout):
                        result = await _awaited(self._functions[assignment.member], assignment.arguments)
                except Exception as error:
                    failure = error
                    call.record(_outcome_of(error))
                else:
                    call.record("ok")
                    return result
            raise failure


async def _awaited(function: Callable[..., Any], arguments: Json) -> Any:
    """A plain function runs on a worker thread."""
    if inspect.iscoroutinefunction(function):
        return await function(**arguments)
    result = await asyncio.to_thread(function, **arguments)
    return await result if inspect.isawaitable(result) else result


def _outcome_of(error: Exception) -> TryOutcome:
    """No exception shows that a function had no effect, so none counts as unreached."""
    return "timeout" if isinstance(error, TimeoutError) else "error"


def _by_name(group: str, members: Iterable[Member]) -> dict[str, Member]:
    by_name: dict[str, Member] = {}
    for member in members:
        name = member.name or getattr(member.function, "__name__", type(member.function).__name__)
        if name in by_name:
            raise InputError(f"{group}: two members are called {name}; tell them apart with Member(..., name=...)")
        by_name[str(name)] = member
    return by_name


def _translation(member: Member) -> Translation:
    signature = inspect.signature(member.function)
    parameters = signature.parameters.values()
    schema = {
        "properties": {parameter.name: {} for parameter in parameters if _is_named(parameter)},
        "required": _required(signature),
        "additionalProperties": any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters),
    }
    return Translation(member.arguments, member.values, member.fixed, member.joined, schema)


def _required(signature: inspect.Signature) -> list[str]:
    parameters = signature.parameters.values()
    variadic = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)
    return [each.name for each in parameters if each.default is each.empty and each.kind not in variadic]


def _is_named(parameter: inspect.Parameter) -> bool:
    return parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY)
