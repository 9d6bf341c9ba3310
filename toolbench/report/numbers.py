"""How numbers are written in every report."""

from toolbench.core.types import Json

NO_SCORE = "no score"


def span(interval: Json) -> str:
    return f"{interval['low']:.3f}–{interval['high']:.3f}"


def with_interval(estimate: Json | None) -> str:
    return f"{estimate['value']:.3f} ({span(estimate)})" if estimate else NO_SCORE


def signed_with_interval(estimate: Json) -> str:
    return "{value:+z.3f} ({low:+z.3f} to {high:+z.3f})".format(**estimate)


def starred(change: Json) -> str:
    """With a * if the interval leaves out zero."""
    return signed_with_interval(change) + ("" if change["low"] <= 0 <= change["high"] else " *")


def ordinal(number: int) -> str:
    return f"{number}{'th' if number % 100 in (11, 12, 13) else {1: 'st', 2: 'nd', 3: 'rd'}.get(number % 10, 'th')}"
