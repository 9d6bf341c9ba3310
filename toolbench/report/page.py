"""A report as one HTML page that needs no network. The only script that it may run is ours, which sorts tables."""

from base64 import b64encode
from hashlib import sha256
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from toolbench.core.text import printable_lines
from toolbench.report.document import COLOURS, Document


def render_page(document: Document) -> str:
    environment = Environment(
        loader=PackageLoader("toolbench.report", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_inert,
    )
    environment.filters["percent"] = lambda share, digits=1: f"{share:.{digits}%}"
    environment.filters["base64"] = lambda image: b64encode(image).decode()
    script = Path(__file__).with_name("sorting.js").read_text(encoding="utf-8")
    return environment.get_template("page.html").render(
        document=document,
        colours=COLOURS,
        sorts=any(table.places for section in document.sections for table in section.tables),
        script=script,
        script_hash=b64encode(sha256(script.encode()).digest()).decode(),
    )


def _inert(value: object) -> object:
    return printable_lines(value) if isinstance(value, str) and not hasattr(value, "__html__") else value
