"""From logits over the whole vocabulary to the chances of a few tokens, on the device that holds the logits."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray

from toolbench.models.base import Sampling
from toolbench.models.local.transfer import to_device

_LOGITS_AT_ONCE = {"cpu": 2**20, "cuda": 2**26}  # a processor's cache holds them, and a GPU is kept busy


def log_chances(
    logits: torch.Tensor, rows: NDArray[np.int64], tokens: NDArray[np.int64], samplings: Sequence[Sampling]
) -> torch.Tensor:
    """For each way to sample, the logarithm of the chance of each of `tokens` in its row. `rows` ascend.

    It is NaN in a row whose logits overflowed.
    """
    at_once = _LOGITS_AT_ONCE.get(logits.device.type, _LOGITS_AT_ONCE["cpu"])
    step = max(at_once // logits.shape[1], 1)
    places = to_device(np.stack([rows % step, tokens]), logits.device)

    parts = []
    for start in range(0, len(logits), step):
        first, end = np.searchsorted(rows, [start, start + step])
        own_rows, own_tokens = places[:, first:end]
        some = logits[start : start + step].float()
        gaps = some - some.amax(dim=1, keepdim=True)
        parts.append(torch.stack([_under(sampling, gaps, own_rows, own_tokens) for sampling in samplings]))
    return torch.cat(parts, dim=1)


def _under(sampling: Sampling, gaps: torch.Tensor, rows: torch.Tensor, tokens: torch.Tensor) -> torch.Tensor:
    # In powers of two, which torch takes several times as fast on a CPU.
    if sampling.temperature > 0:
        powers = gaps * (math.log2(math.e) / sampling.temperature)
    else:
        powers = gaps.masked_fill(gaps < 0, -math.inf)
    if sampling.top_p is not None and sampling.top_p < 1:
        powers = _nucleus(powers, sampling.top_p)

    own = powers[rows, tokens]
    totals = powers.exp2_().sum(dim=1)
    return own * math.log(2) - totals.log()[rows]


def _nucleus(powers: torch.Tensor, top_p: float) -> torch.Tensor:
    """No weight for the tokens that top-p cuts."""
    weights = powers.exp2()
    totals = weights.sum(dim=1, keepdim=True)

    # The lighter ones together weigh less than what is cut, so they need no sorting. Counting them waits for a GPU.
    is_heavy = weights >= (1 - top_p) * totals / weights.shape[1]
    heavy, ranked = weights.topk(int(is_heavy.sum(dim=1).max()), dim=1)
    mass_before = heavy.cumsum(dim=1) - heavy

    is_kept = torch.zeros_like(is_heavy).scatter_(1, ranked, mass_before < top_p * totals)
    return powers.masked_fill(~is_kept, -math.inf)
