"""Hosted and local models behind one small interface."""

from toolbench.core.errors import Argument, InputError, RequestError, needs_extra
from toolbench.core.types import Call, Case, Reply, Usage
from toolbench.models.base import DEFAULT_MODEL, Model, ModelOptions
from toolbench.models.hosted.providers import PROVIDERS

__all__ = ["DEFAULT_MODEL", "Call", "Case", "Model", "ModelOptions", "Reply", "RequestError", "Usage", "load_model"]

SERVED_ONLY = ("base_url", "reasoning_effort", "extra_body", "timeout")
LOCAL_ONLY = ("adapter", "device", "dtype", "four_bit", "context", "chat_template", "workers")


def load_model(name: str | None = None, options: ModelOptions | None = None, *, key: str | None = None) -> Model:
    """The model called `provider:name`, or the default one. Without `key`, the provider's variable is read."""
    options = options or ModelOptions()
    if name is None:
        return _load_local(None, options)

    provider, _, model = name.partition(":")
    if not model or provider not in ("hf", *PROVIDERS):
        raise InputError(f"'{name}' is not provider:name; the providers are hf, {', '.join(PROVIDERS)}")
    if provider == "hf":
        return _load_local(model, options)

    from toolbench.models.hosted.exact.model import ExactServedModel
    from toolbench.models.hosted.model import HostedModel

    options.refuse(LOCAL_ONLY, "is for hf: models only")
    if options.choice == "exact":
        return ExactServedModel(PROVIDERS[provider], model, options, key)
    options.refuse(["scoring"], "is for exact choice, and this model samples")
    return HostedModel(PROVIDERS[provider], model, options, key)


def _load_local(source: str | None, options: ModelOptions) -> Model:
    options.refuse(SERVED_ONLY, "is for served models, not hf:")
    with needs_extra("local", "An hf: model"):
        from toolbench.models.local.model import LocalModel
    if not options.workers:
        return LocalModel(source, options)

    with needs_extra("ray", Argument("workers")):
        from toolbench.models.local.spread import SpreadModel
    return SpreadModel(source, options, options.workers)
