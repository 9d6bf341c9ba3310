"""A report as one HTML page that needs no network and runs no script."""

from base64 import b64encode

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
    return environment.get_template("page.html").render(document=document, colours=COLOURS)


def _inert(value: object) -> object:
    return printable_lines(value) if isinstance(value, str) and not hasattr(value, "__html__") else value
