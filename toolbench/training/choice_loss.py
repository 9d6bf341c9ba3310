"""The loss that pulls a model's choice among tools toward even shares, and holds the rest of its reply still."""

import math
from collections import defaultdict
from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any

import torch
from torch.nn.functional import kl_div

from toolbench.training.attention import attention_in_blocks
from toolbench.training.batches import Batch, padded
from toolbench.training.recipe import Example, Pick

_INPUTS = ("input_ids", "position_ids", "attention_mask")
_WRONG_WEIGHT = 4  # at 1, a model does best by hedging wherever it is sometimes wrong
_EVEN_ENOUGH = 0.25  # a variance below which the pull fades, so that it does not overshoot


class ChoiceLoss:
    """The `Pick`s of a prompt are evened out. On the targets of other examples, the network is held to its base."""

    def __init__(self, temperature: float, evenness: float, closeness: float) -> None:
        self._temperature = temperature
        self._evenness = evenness
        self._closeness = closeness

    @property
    def identity(self) -> dict[str, float]:
        return {"temperature": self._temperature, "evenness": self._evenness, "closeness": self._closeness}

    def lay_out(self, examples: Sequence[Example], can_pack: bool, dtype: torch.dtype) -> Batch:
        tree = _TokenTree(examples)
        inputs = tree.as_one_row(dtype) if can_pack else {"input_ids": padded(examples)["input_ids"]}
        places = [(0, node) for node in range(len(tree.tokens))] if can_pack else tree.first_places

        forks: dict[int, int] = {}  # the nodes that a token of a name follows, numbered
        held = set()
        steps = []  # for each token of a name: its fork, itself, and the number of its name
        picks: list[tuple[int, int]] = []  # for each name: the last node before it, and the number of its spelling
        spellings: dict[tuple[int, ...], int] = {}
        for example, path in zip(examples, tree.paths, strict=True):
            before_targets = path[example.first_target - 1 : -1]
            if not isinstance(example, Pick):
                held.update(before_targets)
                continue
            name = example.tokens[example.first_target :]
            for node, token in zip(before_targets, name, strict=True):
                steps.append((forks.setdefault(node, len(forks)), token, len(picks)))
            picks.append((before_targets[0], spellings.setdefault(name, len(spellings))))

        return {
            **inputs,
            "places": torch.tensor([places[node] for node in [*forks, *sorted(held)]]),
            "steps": torch.tensor(steps),
            "picks": torch.tensor(picks),
        }

    def __call__(self, network: Any, batch: Batch) -> torch.Tensor:
        forks = int(batch["steps"][:, 0].max()) + 1
        held = batch["places"][forks:]
        if not len(held):
            return self._of_choice(_logits_at(network, batch, batch["places"]), batch)

        with torch.no_grad(), network.disable_adapter():
            base = _logits_at(network, batch, held).softmax(-1)
        logits = _logits_at(network, batch, batch["places"])
        drift = kl_div(logits[forks:].log_softmax(-1), base, reduction="batchmean")
        return self._of_choice(logits[:forks], batch) + self._closeness * drift

    def _of_choice(self, logits: torch.Tensor, batch: Batch) -> torch.Tensor:
        forks, tokens, names = batch["steps"].T
        prompts, spellings = batch["picks"].T
        of_tokens = (logits / self._temperature).log_softmax(-1)[forks, tokens]
        of_names = of_tokens.new_zeros(len(prompts)).index_add(0, names, of_tokens)

        by_job = defaultdict(list)  # the log chances of the same able names, after each of their queries
        for prompt in prompts.unique():
            is_own = prompts == prompt
            by_job[tuple(spellings[is_own].tolist())].append(of_names[is_own])
        tables = [torch.stack(rows) for rows in by_job.values()]

        loss = torch.cat([_wrongness(table) for table in tables]).mean()
        if spreads := [_spread(table) for table in tables if table.shape[1] > 1]:
            loss = loss + self._evenness * torch.stack(spreads).mean()
        return loss


def _wrongness(log_chances: torch.Tensor) -> torch.Tensor:
    """For each query, log(1 + the weighted odds against an able name)."""
    log_able = log_chances.logsumexp(1)
    able = log_able.exp()
    return torch.log(able + _WRONG_WEIGHT * (1 - able)) - log_able


def _spread(log_chances: torch.Tensor) -> torch.Tensor:
    """Of what the queries have in common. What differs between them is also how a model tells the right tools.

    A variance would drown `_wrongness` at first, and the quickest way to lower it is to ignore the query.
    """
    variance = log_chances.mean(0).var(correction=0)
    return torch.sqrt(variance + _EVEN_ENOUGH) - math.sqrt(_EVEN_ENOUGH)


class _TokenTree:
    """The examples' tokens, with those of every shared opening once. A node is its number."""

    def __init__(self, examples: Sequence[Example]) -> None:
        self.tokens: list[int] = []
        self.paths: list[list[int]] = []  # the nodes of each example
        self.first_places: list[tuple[int, int]] = []  # of each node: the first example that has it, and where

        nodes: dict[tuple[int | None, int], int] = {}  # by parent and token
        for number, example in enumerate(examples):
            path: list[int] = []
            for position, token in enumerate(example.tokens):
                parent = path[-1] if path else None
                if (parent, token) not in nodes:
                    nodes[parent, token] = len(self.tokens)
                    self.tokens.append(token)
                    self.first_places.append((number, position))
                path.append(nodes[parent, token])
            self.paths.append(path)

    def as_one_row(self, dtype: torch.dtype) -> Batch:
        """Under a mask that shows each token its own ancestors."""
        size = len(self.tokens)
        is_on_path = torch.zeros(len(self.paths), size, dtype=torch.bool)
        for number, path in enumerate(self.paths):
            is_on_path[number, path] = True

        owners, positions = torch.tensor(self.first_places).T
        visible = is_on_path[owners].tril()
        mask = torch.zeros(size, size, dtype=dtype).masked_fill(~visible, torch.finfo(dtype).min)
        return {
            "input_ids": torch.tensor([self.tokens]),
            "position_ids": positions[None],
            "attention_mask": mask[None, None],
        }


def _logits_at(network: Any, batch: Batch, places: torch.Tensor) -> torch.Tensor:
    """`places` are pairs of a row and a column. The output layer is dear, so it runs on those columns alone."""
    rows, columns = places.T
    kept, among_kept = columns.unique(return_inverse=True)

    inputs = {name: batch[name] for name in _INPUTS if name in batch}
    with attention_in_blocks(network) if "attention_mask" in inputs else nullcontext():
        logits: torch.Tensor = network(**inputs, use_cache=False, logits_to_keep=kept).logits
    is_narrowed = logits.shape[1] == len(kept)  # some architectures ignore the request
    return logits[rows, among_kept if is_narrowed else columns].float()
