"""One look for every progress bar."""

import sys
from typing import NoReturn

from tqdm import tqdm

from toolbench.core.text import printable


def say(line: str) -> None:
    """Print a line above any bar that is showing."""
    tqdm.write(printable(line), file=sys.stderr)


def progress_bar(total: int, label: str, unit: str, *, show: bool = True, delay: float = 0) -> "tqdm[NoReturn]":
    """With `delay`, work that ends within that many seconds shows nothing."""
    return tqdm(
        total=total,
        desc=label,
        unit=unit,
        disable=not show,
        delay=delay,
        smoothing=0,
        mininterval=0.2 if sys.stderr.isatty() else 15,
        maxinterval=60,
    )
