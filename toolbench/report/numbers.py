"""How numbers are written in every report."""

from toolbench.core.types import Json

NO_SCORE = "no score"


def span(interval: Json, digits: int = 3) -> str:
    high = "∞" if interval["high"] is None else f"{interval['high']:,.{digits}f}"
    return f"{interval['low']:,.{digits}f}–{high}"


def with_interval(estimate: Json | None, digits: int = 3) -> str:
    return f"{estimate['value']:,.{digits}f} ({span(estimate, digits)})" if estimate else NO_SCORE


def signed_with_interval(estimate: Json, digits: int = 3) -> str:
    return "{value:+z.{n}f} ({low:+z.{n}f} to {high:+z.{n}f})".format(**estimate, n=digits)


def starred(change: Json, digits: int = 3) -> str:
    """With a * if the interval leaves out zero."""
    return signed_with_interval(change, digits) + ("" if change["low"] <= 0 <= change["high"] else " *")


def dollars(amount: float | None, digits: int = 4) -> str:
    return "unknown" if amount is None else f"${amount:,.{digits}f}"


def ordinal(number: int) -> str:
    return f"{number}{'th' if number % 100 in (11, 12, 13) else {1: 'st', 2: 'nd', 3: 'rd'}.get(number % 10, 'th')}"
