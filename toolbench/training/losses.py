"""The loss on a reply: against the reference alone, or against a teacher too."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import torch
from torch.nn.functional import cross_entropy, kl_div
from typing_extensions import TypedDict

from toolbench.core.errors import InputError
from toolbench.models.local.packed import can_pack
from toolbench.models.local.weights import Weights
from toolbench.training.batches import IGNORED, Batch


class Teaching(TypedDict):
    """All that decides a distillation loss."""

    teacher: Mapping[str, Any]  # the identity of its weights
    alpha: float
    temperature: float


def distillation_loss(
    student: torch.Tensor, teacher: torch.Tensor, labels: torch.Tensor, alpha: float, temperature: float
) -> torch.Tensor:
    """α × cross-entropy + (1 − α) × T² × KL(teacher ‖ student), as a mean over positions (the rows).

    Models of one family pad their vocabulary to different widths, so the two are compared on the shared part.
    """
    width = min(student.shape[-1], teacher.shape[-1])
    learnt = (student[:, :width] / temperature).log_softmax(-1)
    taught = (teacher[:, :width] / temperature).log_softmax(-1)

    divergence = kl_div(learnt, taught, reduction="batchmean", log_target=True)
    return alpha * cross_entropy(student, labels) + (1 - alpha) * temperature**2 * divergence


class ReplyLoss:
    """The teacher is frozen, and reads the student's tokens."""

    def __init__(self, student: Weights, teacher: Weights | None, alpha: float, temperature: float) -> None:
        if teacher and not _can_teach(teacher, student):
            raise InputError(f"{teacher.source} cannot teach {student.source}: their tokenizers differ")
        self._teacher = teacher
        self._alpha = alpha
        self._temperature = temperature

    @property
    def identity(self) -> Teaching | None:
        if not self._teacher:
            return None
        return {"teacher": self._teacher.identity, "alpha": self._alpha, "temperature": self._temperature}

    @cached_property
    def can_pack(self) -> bool:
        return not self._teacher or can_pack(self._teacher.network)

    def __call__(self, network: Any, batch: Batch) -> torch.Tensor:
        labels = batch["labels"][:, 1:]
        targets = labels[labels != IGNORED]
        student = _target_logits(network, batch)
        if not self._teacher:
            return cross_entropy(student, targets)

        with torch.no_grad():
            teacher = _target_logits(self._teacher.network, batch)
        return distillation_loss(student, teacher, targets, self._alpha, self._temperature)


def _can_teach(teacher: Weights, student: Weights) -> bool:
    """Each of the student's tokens must mean the same to the teacher."""
    if teacher.source == student.source:
        return True
    student_tokens = student.tokenizer.get_vocab().items()
    teacher_tokens = teacher.tokenizer.get_vocab().items()
    return bool(student_tokens <= teacher_tokens)


def _target_logits(network: Any, batch: Batch) -> torch.Tensor:
    """The output layer is the dearest of all, so it runs only where some row has a target."""
    is_target = batch["labels"][:, 1:] != IGNORED
    [places] = is_target.any(dim=0).nonzero(as_tuple=True)

    inputs = {name: tensor for name, tensor in batch.items() if name != "labels"}
    logits: torch.Tensor = network(**inputs, use_cache=False, logits_to_keep=places).logits
    if logits.shape[1] != len(places):  # some architectures ignore the request
        logits = logits[:, places]
    return logits[is_target[:, places]].float()
