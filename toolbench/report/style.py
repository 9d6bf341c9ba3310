"""What every matplotlib figure shares."""

import io
from contextlib import AbstractContextManager
from functools import cache

import matplotlib.style
from matplotlib import font_manager
from matplotlib.figure import Figure

from toolbench.core.text import printable, shorten

# On top of the defaults, so that a user's matplotlibrc cannot bring in LaTeX. `$x$` in a name stays as it is.
_STYLE = {"font.size": 8, "text.parse_math": False, "pdf.fonttype": 42}


def styled() -> AbstractContextManager[None]:
    return matplotlib.style.context(["default", _STYLE])


def encode(figure: Figure, suffix: str) -> bytes:
    figure.savefig(image := io.BytesIO(), format=suffix, dpi=150)
    return image.getvalue()


def drawable(text: str, width: int) -> str:
    """Characters that the font lacks are spelled out, since empty boxes would all look alike."""
    spelled = "".join(char if ord(char) in _glyphs() else ascii(char)[1:-1] for char in printable(text))
    # Long ids tend to differ at either end.
    return spelled if len(spelled) <= width else shorten(spelled, width // 2) + spelled[-(width // 2) :]


@cache
def _glyphs() -> frozenset[int]:
    return frozenset(font_manager.get_font(font_manager.findfont("DejaVu Sans")).get_charmap())
