"""How the dashboard's tables write each kind of figure."""

from toolbench.core.stats import EstimateJson
from toolbench.cost.result import AccuracyGap, CostRatio, OpenEstimate
from toolbench.report.document import Cell
from toolbench.report.numbers import dollars, signed_with_interval, span, with_interval

NO_VALUE = "–"
PRICE_DIGITS = 6
_EMPTY = Cell(NO_VALUE, None)


def text_cell(text: str) -> Cell:
    return Cell(text, text)


def count_cell(number: int) -> Cell:
    return Cell(f"{number:,}", number)


def seconds_cell(seconds: float | None) -> Cell:
    if seconds is None:
        return _EMPTY
    return Cell(f"{seconds:.2f}", seconds)


def rate_cell(rate: EstimateJson | None) -> Cell:
    if not rate:
        return _EMPTY
    return Cell(with_interval(rate, 2), rate["value"])


def passes_cell(passed: int, trials: int) -> Cell:
    share = passed / trials if trials else None
    return Cell(f"{passed}/{trials}", share)


def price_cell(price: OpenEstimate | None) -> Cell:
    if not price:
        return _EMPTY
    text = f"{dollars(price['value'], PRICE_DIGITS)} ({span(price, PRICE_DIGITS)})"
    return Cell(text, price["value"])


def gap_text(gap: AccuracyGap) -> str:
    return f"{signed_with_interval(gap, 2)} {_verdict(gap['real'])}"


def ratio_text(ratio: CostRatio | None) -> str:
    if not ratio:
        return NO_VALUE
    return f"× {with_interval(ratio, 2)} {_verdict(ratio['real'])}"


def _verdict(is_real: bool) -> str:
    return "real" if is_real else "unclear"
