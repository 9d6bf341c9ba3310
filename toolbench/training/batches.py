"""Examples as tensors."""

from collections.abc import Sequence
from os.path import commonprefix

import torch

from toolbench.training.recipe import Example, Family

IGNORED = -100
Batch = dict[str, torch.Tensor]


def padded(examples: Sequence[Example]) -> Batch:
    """One row each, padded on the right, where no real token attends to the padding."""
    tokens = torch.zeros(len(examples), max(len(example.tokens) for example in examples), dtype=torch.long)
    labels = torch.full_like(tokens, IGNORED)
    for row, example in enumerate(examples):
        end = len(example.tokens)
        tokens[row, :end] = torch.tensor(example.tokens)
        labels[row, example.first_target : end] = tokens[row, example.first_target : end]
    return {"input_ids": tokens, "labels": labels}


def packed(family: Family, dtype: torch.dtype) -> Batch:
    """One row: the shared opening once, then each example's rest, under a mask that hides its siblings from it."""
    members = family.members
    common = len(commonprefix([member.tokens for member in members]))  # noqa: RUF071 (tokens, not paths)
    shared = min(common, *(member.first_target - 1 for member in members))  # each predicts its first target itself
    places = [(0, place) for place in range(shared)]
    places += [(n, place) for n, member in enumerate(members) for place in range(shared, len(member.tokens))]
    owners, positions = torch.tensor(places).T
    tokens = torch.tensor([members[n].tokens[place] for n, place in places])
    starts = torch.tensor([member.first_target for member in members])
    visible = ((owners[:, None] == owners) | (positions < shared)) & (positions[:, None] >= positions)
    return {
        "input_ids": tokens[None],
        "labels": tokens.where(positions >= starts[owners], IGNORED)[None],
        "position_ids": positions[None],
        "attention_mask": torch.zeros(visible.shape, dtype=dtype).masked_fill(~visible, torch.finfo(dtype).min)[
            None, None
        ],
    }
