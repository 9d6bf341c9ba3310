"""What --dry-run prints."""

import json
from collections.abc import Sequence

from toolbench.core.text import count, printable
from toolbench.runner.forecast import Forecast


def show_forecast(forecast: Forecast, notes: Sequence[str]) -> None:
    lines = []
    if forecast.first_request:
        lines += [
            "The first request:",
            *json.dumps(forecast.first_request, indent=2, ensure_ascii=False).split("\n"),
            "",
        ]
    tokens = f"about {forecast.input_tokens:,} input tokens"
    if forecast.output_tokens:
        each = forecast.output_tokens // forecast.requests
        tokens += f" and {forecast.output_tokens:,} output tokens (assuming {each} a reply; reasoning adds more)"
    lines.append(f"Still to run: {count(forecast.requests, 'request')}, {tokens}.")
    if forecast.cost_usd is None:
        lines.append("Estimated cost: unknown. Give --price IN,OUT.")
    else:
        most = (
            "" if forecast.most_usd is None else f", or ${forecast.most_usd:,.4f} if every reply hit the output limit"
        )
        lines.append(f"Estimated cost: ${forecast.cost_usd:,.4f}{most}.")
    print("\n".join(map(printable, [*lines, *(f"Note: {note}" for note in notes), "Dry run: nothing was sent."])))
