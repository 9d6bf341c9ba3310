"""Prompts, kept as text files beside this module."""

from functools import cache
from pathlib import Path
from string import Template

from toolbench.core.digests import digest
from toolbench.core.errors import Argument, InputError
from toolbench.core.files import read_text

SYSTEM_PROMPTS = ("base", "similar", "adjusted")
_ALIASES = {"sim": "similar", "adj": "adjusted"}  # the study's spellings


def prompt(name: str, /, **slots: str) -> str:
    return _template(name).substitute(slots)


def prompt_lines(name: str) -> list[str]:
    """The lines of a list, with their slots unfilled."""
    return _template(name).template.splitlines()


def system_prompt(name_or_path: str) -> str:
    name = _ALIASES.get(name_or_path, name_or_path)
    if name in SYSTEM_PROMPTS:
        return prompt(name)
    if not Path(name).exists():
        raise InputError(Argument("system_prompt", name), f": neither a file nor one of {', '.join(SYSTEM_PROMPTS)}")
    return read_text(Path(name)).strip()


def system_prompt_name(text: str) -> str:
    for name in SYSTEM_PROMPTS:
        if prompt(name) == text:
            return name
    return f"own-{digest(text)[:6]}"


@cache
def _template(name: str) -> Template:
    return Template(read_text(Path(__file__).with_name(f"{name}.txt")).strip())
