"""What --dry-run prints."""

import json
from collections.abc import Sequence

from toolbench.core.notes import labelled
from toolbench.core.text import count, printable
from toolbench.runner.forecast import Forecast


def show_forecast(forecast: Forecast, notes: Sequence[str]) -> None:
    lines = []
    if forecast.first_request:
        request = json.dumps(forecast.first_request, indent=2, ensure_ascii=False)
        lines += ["The first request:", *request.split("\n"), ""]

    lines.append(f"Still to run: {count(forecast.requests, 'request')}, {_tokens(forecast)}.")
    terms = " in batches" if forecast.batch else ""
    lines.append(f"Estimated cost{terms}: {_cost(forecast)}.")
    if forecast.cached:
        marked = count(forecast.cached, "request")
        lines.append(f"The shared tools of {marked} are marked for caching, which the estimate leaves out.")
    lines += [labelled(note) for note in notes]
    lines.append("Dry run: nothing was sent.")
    print("\n".join(map(printable, lines)))


def _tokens(forecast: Forecast) -> str:
    tokens = f"about {forecast.input_tokens:,} input tokens"
    if not forecast.output_tokens:
        return tokens
    each = forecast.output_tokens // forecast.requests
    return f"{tokens} and {forecast.output_tokens:,} output tokens (assuming {each} a reply; reasoning adds more)"


def _cost(forecast: Forecast) -> str:
    if forecast.cost_usd is None:
        return "unknown. Give --price IN,OUT"
    if forecast.most_usd is None:
        return f"${forecast.cost_usd:,.4f}"
    return f"${forecast.cost_usd:,.4f}, or ${forecast.most_usd:,.4f} if every reply hit the output limit"
