"""What a failed request means: try again, slow down, give up on this one, or stop the run."""

import json
import re
import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime

from toolbench.core.errors import RequestError
from toolbench.core.text import shorten
from toolbench.core.types import Json
from toolbench.models.hosted.providers import Provider

# Matched against codes only: the messages of ordinary rate limits mention quotas and billing too.
_SPENT_CODE = re.compile(r"insufficient_quota|credit_balance|spend_limit|usage_limit|billing|arrearage", re.IGNORECASE)
_KEY_CODE = re.compile(r"invalid_api_key|authentication_error")
# Anthropic and Gemini say these in a 400 or a 429 with no code of their own.
_SPENT_TEXT = re.compile(r"credit balance is too low|specified API usage limits|quotaId\W+\w*PerDay")
# DashScope has OpenAI's code for a spent quota on its limit of tokens a minute too, so its words decide.
_DASHSCOPE_SPENT = re.compile(r"Free allocated quota|FreeTierOnly|BillOverdue|bill is overdue", re.IGNORECASE)
_DASHSCOPE_TEXT = re.compile(r"aliyun\.com|alibabacloud\.com|#token-limit|Allocated quota exceeded|Throttling\.")
# A server that cannot parse what its model wrote answers with an error.
_UNPARSED_CALL = re.compile(
    r"error parsing tool call|tool call parsing failed|XML syntax error on line|expected element type <"  # Ollama
    r"|model produced output that does not match|Failed to parse input at pos"  # llama.cpp
    r"|tool_use_failed"  # Groq
)
_DELAY_IN_BODY = re.compile(r'(?:"retryDelay"\s*:\s*"|(?:retry|try again) in )(\d+(?:\.\d+)?)(ms|s)\b')
_KEY_TEXT = re.compile(r"API_KEY_INVALID|API key not valid|pass a valid API key")

MISSHAPEN = (LookupError, TypeError, AttributeError, ValueError, OverflowError)
"""What reading an answer raises if it has the wrong shape."""


class UnparsedCallError(RequestError):
    """The model did reply. Asking again until a call parses would hide how often it fails, and with which tool."""


def failure(provider: Provider, status: int, text: str, headers: Mapping[str, str]) -> RequestError:
    error = _error_object(text)
    codes = " ".join(str(error.get(field)) for field in ("type", "code", "error_code"))
    place = f" (at {error['param']})" if error.get("param") else ""
    one_line = " ".join(str(error.get("message") or text).split())
    message = f"HTTP {status}: {shorten(one_line, 400)}{place}"

    if _UNPARSED_CALL.search(f"{codes} {one_line}"):
        return UnparsedCallError(message, "skip")
    if _is_spent(provider, status, codes, text):
        return RequestError(f"the account's quota or credit is spent ({message})", "stop")
    if status in (401, 403) or _KEY_CODE.search(codes) or _KEY_TEXT.search(text):
        return RequestError(f"the provider refused the API key ({message})", "stop")
    if status in (429, 503, 529):
        return RequestError(message, "slow_down", _retry_after(headers, text))
    if status < 300 or status in (408, 409) or status >= 500:
        return RequestError(message, "retry", _retry_after(headers, text))
    return RequestError(message, "skip")


def _is_spent(provider: Provider, status: int, codes: str, text: str) -> bool:
    if status == 402 or _SPENT_TEXT.search(text) or _DASHSCOPE_SPENT.search(text):
        return True
    if status == 429 and (provider.name == "qwen" or _DASHSCOPE_TEXT.search(text)):
        codes = codes.replace("insufficient_quota", "")
    return bool(_SPENT_CODE.search(codes))


def _error_object(text: str) -> Json:
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        return {}
    if isinstance(value, list) and value:  # Gemini wraps it in an array
        value = value[0]
    if isinstance(value, dict):
        value = value.get("error") or value
    return value if isinstance(value, dict) else {"message": value}


def _retry_after(headers: Mapping[str, str], text: str) -> float | None:
    """The seconds to wait. The header holds a number or a date. Gemini says it in the body instead."""
    for name, scale in (("retry-after-ms", 1e-3), ("retry-after", 1.0)):
        value = headers.get(name, "").strip()
        if re.fullmatch(r"\d+(\.\d+)?", value):
            return float(value) * scale

    try:
        until = parsedate_to_datetime(headers.get("retry-after", ""))
    except ValueError:
        delays = [float(number) / (1000 if unit == "ms" else 1) for number, unit in _DELAY_IN_BODY.findall(text)]
        return max(delays, default=None)
    return max(until.timestamp() - time.time(), 0)
