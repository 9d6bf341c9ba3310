"""Whether a method is worth deploying. An even split is easy to get, so it must also lose no call."""

from toolbench.bias.result import PairedChange
from toolbench.core.stats import EstimateJson
from toolbench.mitigation.result import CallChanges, FixVerdict, NearMisses

_SMALLEST_LOSS = 0.0005  # of requests: less is shown as 0.0%


def verdict(bias: PairedChange | None, calls: CallChanges, near_misses: NearMisses | None = None) -> FixVerdict:
    losses = call_losses(calls)
    if any(loss["high"] < 0 for loss in losses):
        return "loses_calls"
    if not bias or bias["delta_model"]["high"] >= 0:
        return "undecided"

    wrong = calls["wrong_picks_change"]
    if wrong and wrong["low"] > 0:
        return "wrong_picks"
    if near_misses and near_misses["change"]["high"] < 0:
        return "confuses"
    return "may_lose_calls" if losses else "gain"


def call_losses(calls: CallChanges) -> list[EstimateJson]:
    """The measures of calls that fell. Fewer calls are no loss if more of them are valid."""
    valid = calls["valid_calls_change"]
    measures = [valid, calls["probe_valid_calls_change"]]
    if not valid or valid["value"] < _SMALLEST_LOSS:
        measures.append(calls["calls_change"])
    return [measure for measure in measures if measure and measure["value"] <= -_SMALLEST_LOSS]
