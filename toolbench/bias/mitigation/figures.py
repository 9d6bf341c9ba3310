"""A released import path. These live in toolbench.mitigation.figures."""

from toolbench.mitigation.figures import deltas, keep_rates, rates_by_k, tool_shares, wrong_picks
from toolbench.report.stored import load

__all__ = ["deltas", "keep_rates", "load", "rates_by_k", "tool_shares", "wrong_picks"]
