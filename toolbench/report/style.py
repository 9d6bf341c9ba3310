"""What every matplotlib figure shares."""

import io
from contextlib import AbstractContextManager
from functools import cache

import matplotlib.style
from matplotlib import font_manager
from matplotlib.figure import Figure

from toolbench.core.text import printable, shorten
from toolbench.core.types import Json

DASHED: Json = {"color": "0.3", "linestyle": "--", "linewidth": 0.8}  # for a reference line

# On top of the defaults, so that a user's matplotlibrc cannot bring in LaTeX. `$x$` in a name stays as it is.
_STYLE = {"font.size": 8, "text.parse_math": False, "pdf.fonttype": 42}


def styled() -> AbstractContextManager[None]:
    return matplotlib.style.context(["default", _STYLE])


def titled_figure(title: str) -> Figure:
    figure = Figure(layout="constrained")
    figure.suptitle(drawable(title, 140), weight="bold", size=9)
    return figure


def encode(figure: Figure, suffix: str) -> bytes:
    image = io.BytesIO()
    figure.savefig(image, format=suffix, dpi=150)
    return image.getvalue()


def drawable(text: str, width: int) -> str:
    """A long text loses its middle, since long ids tend to differ at either end."""
    spelled = "".join(map(_drawable_character, printable(text)))
    if len(spelled) <= width:
        return spelled
    half = width // 2
    return shorten(spelled, half) + spelled[-half:]


def _drawable_character(character: str) -> str:
    """One that the font lacks is spelled out, since empty boxes would all look alike."""
    if ord(character) in _glyphs():
        return character
    return ascii(character)[1:-1]


@cache
def _glyphs() -> frozenset[int]:
    font = font_manager.get_font(font_manager.findfont("DejaVu Sans"))
    return frozenset(font.get_charmap())
