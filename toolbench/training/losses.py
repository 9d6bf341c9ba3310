"""The loss on a reply: against the reference alone, or against a teacher too."""

from functools import cached_property
from typing import Any

import torch
from torch.nn.functional import cross_entropy, kl_div

from toolbench.core.errors import InputError
from toolbench.models.local.packed import can_pack
from toolbench.models.local.weights import Weights
from toolbench.training.batches import IGNORED, Batch


def distillation_loss(
    student: torch.Tensor, teacher: torch.Tensor, labels: torch.Tensor, alpha: float, temperature: float
) -> torch.Tensor:
    """α × cross-entropy + (1 − α) × T² × KL(teacher ‖ student), as a mean over positions (the rows).

    Models of one family pad their vocabulary to different widths, so the two are compared on the shared part.
    """
    width = min(student.shape[-1], teacher.shape[-1])
    learnt, taught = ((logits[:, :width] / temperature).log_softmax(-1) for logits in (student, teacher))
    divergence = kl_div(learnt, taught, reduction="batchmean", log_target=True)
    return alpha * cross_entropy(student, labels) + (1 - alpha) * temperature**2 * divergence


class ReplyLoss:
    """The teacher is frozen, and reads the student's tokens."""

    def __init__(self, student: Weights, teacher: Weights | None, alpha: float, temperature: float) -> None:
        if (
            teacher
            and teacher.source != student.source
            and not student.tokenizer.get_vocab().items() <= teacher.tokenizer.get_vocab().items()
        ):
            raise InputError(f"{teacher.source} cannot teach {student.source}: their tokenizers differ")
        self._teacher, self._alpha, self._temperature = teacher, alpha, temperature
        self.identity = {"teacher": teacher.identity, "alpha": alpha, "temperature": temperature} if teacher else None

    @cached_property
    def can_pack(self) -> bool:
        return not self._teacher or can_pack(self._teacher.network)

    def __call__(self, network: Any, batch: Batch) -> torch.Tensor:
        labels = batch["labels"][:, 1:]
        student, targets = _target_logits(network, batch), labels[labels != IGNORED]
        if not self._teacher:
            return cross_entropy(student, targets)
        with torch.no_grad():
            teacher = _target_logits(self._teacher.network, batch)
        return distillation_loss(student, teacher, targets, self._alpha, self._temperature)


def _target_logits(network: Any, batch: Batch) -> torch.Tensor:
    """The output layer is the dearest of all, so it runs only where some row has a target."""
    is_target = batch["labels"][:, 1:] != IGNORED
    [places] = is_target.any(dim=0).nonzero(as_tuple=True)
    inputs = {name: value for name, value in batch.items() if name != "labels"}
    logits: torch.Tensor = network(**inputs, use_cache=False, logits_to_keep=places).logits
    kept = logits if logits.shape[1] == len(places) else logits[:, places]  # some architectures ignore the request
    return kept[is_target[:, places]].float()
