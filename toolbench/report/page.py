"""A report as one HTML page that needs no network. The only script that it may run is ours, which sorts tables."""

from base64 import b64encode
from hashlib import sha256
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from toolbench.core.text import printable_lines
from toolbench.report.document import COLOURS, Document


def render_page(document: Document) -> str:
    tables = [table for section in document.sections for table in section.tables]
    script = Path(__file__).with_name("sorting.js").read_text(encoding="utf-8")
    script_hash = sha256(script.encode()).digest()

    template = _environment().get_template("page.html")
    return template.render(
        document=document,
        colours=COLOURS,
        sorts=any(table.places for table in tables),
        script=script,
        script_hash=_base64(script_hash),
    )


def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("toolbench.report", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_inert,
    )
    environment.filters["percent"] = _percent
    environment.filters["base64"] = _base64
    return environment


def _percent(share: float, digits: int = 1) -> str:
    return f"{share:.{digits}%}"


def _base64(data: bytes) -> str:
    return b64encode(data).decode()


def _inert(value: object) -> object:
    """Text loses its control characters. The template's own markup is left alone."""
    is_markup = hasattr(value, "__html__")
    if isinstance(value, str) and not is_markup:
        return printable_lines(value)
    return value
