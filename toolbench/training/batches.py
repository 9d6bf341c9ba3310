"""Examples as tensors."""

from collections.abc import Sequence
from os.path import commonprefix

import torch

from toolbench.training.recipe import Example, Family

IGNORED = -100  # the label of a token that the loss leaves out
Batch = dict[str, torch.Tensor]


def padded(examples: Sequence[Example]) -> Batch:
    """One row each, padded on the right, where no real token attends to the padding."""
    longest = max(len(example.tokens) for example in examples)
    tokens = torch.zeros(len(examples), longest, dtype=torch.long)
    labels = torch.full_like(tokens, IGNORED)

    for row, example in enumerate(examples):
        end = len(example.tokens)
        targets = slice(example.first_target, end)
        tokens[row, :end] = torch.tensor(example.tokens)
        labels[row, targets] = tokens[row, targets]
    return {"input_ids": tokens, "labels": labels}


def packed(family: Family, dtype: torch.dtype) -> Batch:
    """One row: the shared opening once, then each example's rest, under a mask that hides its siblings from it."""
    members = family.members
    shared = _shared_length(members)

    # For each token of the row: the member that it is from, and its position there.
    places = [(0, position) for position in range(shared)]
    for owner, member in enumerate(members):
        places += [(owner, position) for position in range(shared, len(member.tokens))]
    owners, positions = torch.tensor(places).T

    tokens = torch.tensor([members[owner].tokens[position] for owner, position in places])
    first_targets = torch.tensor([member.first_target for member in members])
    labels = tokens.where(positions >= first_targets[owners], IGNORED)
    mask = _attention_mask(owners, positions, shared, dtype)
    return {
        "input_ids": tokens[None],
        "labels": labels[None],
        "position_ids": positions[None],
        "attention_mask": mask[None, None],
    }


def _shared_length(members: Sequence[Example]) -> int:
    """It ends a token before any target, since each member predicts its first target itself."""
    opening = commonprefix([member.tokens for member in members])  # noqa: RUF071 (tokens, not paths)
    earliest_target = min(member.first_target for member in members)
    return min(len(opening), earliest_target - 1)


def _attention_mask(owners: torch.Tensor, positions: torch.Tensor, shared: int, dtype: torch.dtype) -> torch.Tensor:
    """Tokens × the tokens that they might attend to. It is added to the attention scores."""
    is_own = owners[:, None] == owners
    is_shared = positions < shared
    is_past = positions[:, None] >= positions
    visible = (is_own | is_shared) & is_past

    mask = torch.zeros(visible.shape, dtype=dtype)
    return mask.masked_fill(~visible, torch.finfo(dtype).min)
