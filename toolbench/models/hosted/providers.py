"""Every service that we can reach, and how it differs from the others."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple

from toolbench.core.errors import Argument, InputError
from toolbench.core.types import Json
from toolbench.formats.wire.schemas import ANTHROPIC, GEMINI, OPENAI, OWN_SERVER, Dialect


def _effort(level: str) -> Json:
    return {"reasoning_effort": level}


def _deepseek_effort(level: str) -> Json:
    return {"thinking": {"type": "disabled"}} if level == "none" else _effort(level)


def _anthropic_effort(level: str) -> Json:
    return {"thinking": {"type": "disabled"}} if level == "none" else {"output_config": {"effort": level}}


def _qwen_effort(level: str) -> Json:
    if level != "none":
        only = Argument("reasoning_effort", "none")
        raise InputError("qwen: takes only ", only, "; set a thinking_budget with ", Argument("extra_body"))
    return {"enable_thinking": False}


class MarkedCache(NamedTuple):
    """A prompt cache that holds only what a request marks. Its prices are multiples of that of input."""

    write: float
    read: float


@dataclass(frozen=True)
class Provider:
    name: str
    base_url: str | None
    key_variables: tuple[str, ...]
    domain: str | None = None  # set for a paid service: it needs a key, and must get no other provider's
    url_variable: str | None = None
    wire: Literal["chat", "responses", "messages"] = "chat"
    limit_field: str = "max_tokens"
    required_limit: int | None = None
    effort: Callable[[str], Json] = _effort
    dialect: Dialect | None = None
    price_list: str | None = None  # its id in genai-prices
    caveat: str | None = None
    hides_unread_calls: bool = False  # it answers with an empty reply when it cannot read its model's call
    signs_calls: bool = False  # it wants a signature on each earlier turn of calls
    has_batches: bool = False
    marked_cache: MarkedCache | None = None


_ROWS = (
    Provider(
        "openai",
        "https://api.openai.com/v1",
        ("OPENAI_API_KEY", "OPENAI_KEY"),
        domain="openai.com",
        url_variable="OPENAI_BASE_URL",
        wire="responses",
        limit_field="max_output_tokens",
        effort=lambda level: {"reasoning": {"effort": level}},
        dialect=OPENAI,
        price_list="openai",
        has_batches=True,
    ),
    Provider(
        "anthropic",
        "https://api.anthropic.com",
        ("ANTHROPIC_API_KEY",),
        domain="anthropic.com",
        url_variable="ANTHROPIC_BASE_URL",
        wire="messages",
        required_limit=4096,
        effort=_anthropic_effort,
        dialect=ANTHROPIC,
        price_list="anthropic",
        has_batches=True,
        marked_cache=MarkedCache(write=1.25, read=0.1),
    ),
    Provider(
        "gemini",
        "https://generativelanguage.googleapis.com/v1beta/openai",
        ("GEMINI_API_KEY", "GOOGLE_API_KEY", "GEMINI_KEY"),
        domain="googleapis.com",
        dialect=GEMINI,
        price_list="google",
        signs_calls=True,
    ),
    Provider(
        "deepseek",
        "https://api.deepseek.com",
        ("DEEPSEEK_API_KEY",),
        domain="deepseek.com",
        effort=_deepseek_effort,
        price_list="deepseek",
    ),
    Provider(
        "qwen",
        "https://dashscope-intl.aliyuncs.com/compatible-mode/v1",
        ("DASHSCOPE_API_KEY",),
        domain="aliyuncs.com",
        effort=_qwen_effort,
    ),
    Provider(
        "ollama",
        "http://localhost:11434/v1",
        ("OLLAMA_API_KEY",),
        dialect=OWN_SERVER,
        caveat=(
            "Ollama drops some schema keywords, and cuts a prompt that exceeds its context without an error. "
            "If the model calls map_v3 and only map was offered, it reports a call to map."
        ),
        hides_unread_calls=True,
    ),
    Provider("vllm", "http://localhost:8000/v1", ("VLLM_API_KEY",)),
    Provider(
        "llamacpp",
        "http://localhost:8080/v1",
        ("LLAMA_API_KEY",),
        dialect=OWN_SERVER,
        caveat="llama.cpp holds a call to the offered names, so a model that meant another name is given one of them.",
    ),
    Provider("compat", None, ("COMPAT_API_KEY",)),
)
PROVIDERS = {provider.name: provider for provider in _ROWS}
