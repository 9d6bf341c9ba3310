"""Where a provider is reached."""

import os
from base64 import b64encode
from urllib.parse import unquote, urlsplit

from toolbench.core.errors import Argument, InputError
from toolbench.models.hosted.providers import PROVIDERS, Provider

_EXAMPLE = "such as http://localhost:8000/v1"
_NO_SECRETS = ("api-version", "api_version", "model")  # a reply may repeat these honestly
_SHORTEST_SECRET = 4


def base_url(provider: Provider, given: str | None) -> str:
    """The given address, or else the one in the provider's variable, or else its usual one."""
    url = given or provider.base_url
    source: str | Argument = Argument("base_url")
    if not given and provider.url_variable and os.environ.get(provider.url_variable):
        url = os.environ[provider.url_variable]
        source = provider.url_variable
    if not url:
        raise InputError(f"{provider.name}: needs ", source, f", {_EXAMPLE}")

    host = _host(url)
    if not host:
        raise InputError(source, f" should be an http or https address, {_EXAMPLE}")
    owner = _owner(host) or provider
    if owner is not provider and provider.name != "compat":
        cause = f" is {owner.name}'s host, which must not get {provider.name}'s key; use {owner.name}:"
        raise InputError(source, cause)

    parts = urlsplit(url)
    added_by_the_sdk = "/v1" if provider.wire == "messages" else "/chat/completions"
    path = parts.path.rstrip("/").removesuffix(added_by_the_sdk)
    return parts._replace(path=path).geturl()


def without_secrets(url: str) -> str:
    """The address without a user, password or query, which may hold a key."""
    parts = urlsplit(url)
    host_and_port = parts.netloc.rpartition("@")[2]
    return parts._replace(netloc=host_and_port, query="", fragment="").geturl()


def secrets_in(url: str) -> list[str]:
    """The parts of an address that may be a key, in each form in which the server gets them."""
    parts = urlsplit(url)
    user = unquote(parts.username or "")
    password = unquote(parts.password or "")
    secrets = [password or user]
    if password or user:
        secrets.append(b64encode(f"{user}:{password}".encode()).decode())

    for setting in map(unquote, parts.query.split("&")):
        name, _, value = setting.partition("=")
        if name.lower() not in _NO_SECRETS and len(value or name) >= _SHORTEST_SECRET:
            secrets += [value, setting]
    return secrets


def _host(url: str) -> str | None:
    try:
        parts = urlsplit(url)
        _ = parts.port  # raises if it is not a number
    except ValueError:
        return None
    return parts.hostname if parts.scheme in ("http", "https") else None


def _owner(host: str) -> Provider | None:
    for provider in PROVIDERS.values():
        if provider.domain and f".{host}".endswith(f".{provider.domain}"):
            return provider
    return None
