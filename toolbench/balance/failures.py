"""Telling from a tool's result that it failed. OpenAI's formats have no flag for that, so the words must serve."""

import re

from toolbench.formats.tool_traffic import ToolUse

_READ = 600  # characters. A longer result is an answer, unless it opens as an error
_OPENS_AS_ERROR = re.compile(
    r"""\W*(
        (tool\ )?[\w.]*(error|exception)(\s*[:(\]>]|\ (\d{3}|code|executing|invoking|calling|while)\b|\s*$)
      | an?\ (\w+\ )?error\ (has\ )?occurred | traceback\ \( | failed\ to\b | tool\ (\S+\ )?failed\b
      | (http\S*\ )?(429\ too|50\d\ (internal|bad|service|gateway))
    )""",
    re.IGNORECASE | re.VERBOSE,
)
_JSON_ERROR = re.compile(
    r"""\s*\{[^{\[]*?["'](
        error["']\s*:\s*(true|\{\s*["']|["'][^"'])
      | is_?error["']\s*:\s*true | (ok|success)["']\s*:\s*false | status["']\s*:\s*["'](error|failed)
    )""",
    re.IGNORECASE | re.VERBOSE,
)
_RETRY_PROMPT = "Fix the errors and try again."  # how pydantic-ai ends a failure
_EMPTY_ERROR = re.compile(r"""errors?["']\s*:\s*(null|none|false|\[]|""|'')""", re.IGNORECASE)
_TROUBLE = re.compile(
    r"error|exception|fail|unavailable|unable|unreachable|timed? ?out|refused|denied|forbidden|unauthori[sz]ed"
    r"|rate.limit|quota|overloaded|try again|could ?n.t|\bdown\b|\b(40[0-9]|429|50[0-4])\b",
    re.IGNORECASE,
)


def has_failed(use: ToolUse) -> bool:
    """Sure enough to count against the tool's health."""
    opening = use.result[:_READ]
    reads_as_error = _OPENS_AS_ERROR.match(opening) or _JSON_ERROR.match(opening)
    return use.is_flagged or bool(reads_as_error) or use.result.endswith(_RETRY_PROMPT)


def may_have_failed(use: ToolUse) -> bool:
    """Enough to offer a sibling, which costs little if we are wrong."""
    if has_failed(use):
        return True
    return len(use.result) <= _READ and bool(_TROUBLE.search(_EMPTY_ERROR.sub("", use.result)))
