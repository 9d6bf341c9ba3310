"""The kinds of value that flags take."""

import math
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter
from cyclopts.validators import Number


def _finite(_: object, value: float | None) -> None:
    if value is not None and not math.isfinite(value):
        raise ValueError("Must be a finite number.")


Count = Annotated[int, Parameter(validator=Number(gte=1))]
Positive = Annotated[float, Parameter(validator=[_finite, Number(gt=0)])]
NotNegative = Annotated[float, Parameter(validator=[_finite, Number(gte=0)])]
Fraction = Annotated[float, Parameter(validator=[_finite, Number(gte=0, lte=1)])]
PositiveFraction = Annotated[float, Parameter(validator=[_finite, Number(gt=0, lte=1)])]
Concurrency = Annotated[int, Parameter(validator=Number(gte=1, lte=1000))]
Switch = Annotated[bool, Parameter(negative=(), show_default=False)]
SEVERAL = Parameter(consume_multiple=True, negative=(), show_default=False, json_list=False)
Paths = Annotated[tuple[Path, ...], SEVERAL]
Names = Annotated[tuple[str, ...], SEVERAL]
Counts = Annotated[tuple[int, ...], SEVERAL]
