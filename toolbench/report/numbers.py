"""How numbers are written in every report."""

from typing_extensions import ReadOnly, TypedDict

from toolbench.core.stats import EstimateJson

NO_SCORE = "no score"
_ORDINAL_ENDINGS = {1: "st", 2: "nd", 3: "rd"}


class IntervalLike(TypedDict):
    """Any part of a result that has these keys."""

    low: ReadOnly[float]
    high: ReadOnly[float | None]  # None if it is unbounded


class EstimateLike(IntervalLike):
    value: ReadOnly[float]


def span(interval: IntervalLike, digits: int = 3) -> str:
    high = "∞" if interval["high"] is None else f"{interval['high']:,.{digits}f}"
    return f"{interval['low']:,.{digits}f}–{high}"


def with_interval(estimate: EstimateLike | None, digits: int = 3) -> str:
    if not estimate:
        return NO_SCORE
    return f"{estimate['value']:,.{digits}f} ({span(estimate, digits)})"


def signed_with_interval(estimate: EstimateJson, digits: int = 3) -> str:
    signed = f"+z.{digits}f"
    interval = f"{estimate['low']:{signed}} to {estimate['high']:{signed}}"
    return f"{estimate['value']:{signed}} ({interval})"


def starred(change: EstimateJson, digits: int = 3) -> str:
    """With a * if the interval leaves out zero."""
    text = signed_with_interval(change, digits)
    if change["low"] <= 0 <= change["high"]:
        return text
    return f"{text} *"


def dollars(amount: float | None, digits: int = 4) -> str:
    return "unknown" if amount is None else f"${amount:,.{digits}f}"


def ordinal(number: int) -> str:
    if number % 100 in (11, 12, 13):
        return f"{number}th"
    ending = _ORDINAL_ENDINGS.get(number % 10, "th")
    return f"{number}{ending}"
