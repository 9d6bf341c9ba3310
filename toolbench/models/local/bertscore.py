"""BERTScore F1 (Zhang et al., 2020) as the bert-score package gives it for DistilBERT: no idf, no rescaling."""

from collections.abc import Sequence
from typing import Any

import torch
from transformers import AutoModel, AutoTokenizer, logging

from toolbench.core.progress import progress_bar
from toolbench.models.local.kernels import use_onednn
from toolbench.models.local.weights import loading, pick_device

MODEL, LAYER = "distilbert/distilbert-base-uncased", 5
_BATCH = 16  # pairs


def bertscore_f1(pairs: Sequence[tuple[str, str]], source: str = MODEL, layer: int = LAYER) -> list[float]:
    """For each candidate and its reference. An empty text scores 0."""
    if not pairs:
        return []
    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()  # or it lists the checkpoint's unused head
    with loading(source):
        tokenizer: Any = AutoTokenizer.from_pretrained(source)
        network: Any = AutoModel.from_pretrained(source, device_map={"": pick_device(None)}, use_kernels=False)
    logging.set_verbosity(verbosity)
    use_onednn(network.requires_grad_(False))
    scores: list[float] = []
    with progress_bar(len(pairs), "BERTScore", "row", delay=2) as bar, torch.inference_mode():
        for start in range(0, len(pairs), _BATCH):
            texts = [text.strip() for pair in pairs[start : start + _BATCH] for text in pair]
            batch = tokenizer(texts, padding=True, truncation=True, return_tensors="pt").to(network.device)
            states = network(**batch, output_hidden_states=True).hidden_states[layer].float()
            units = [
                torch.nn.functional.normalize(each[mask.bool()], dim=-1)
                for each, mask in zip(states, batch["attention_mask"], strict=True)
            ]
            scores += map(_f1, units[::2], units[1::2])
            bar.update(len(texts) // 2)
    return scores


def _f1(candidate: torch.Tensor, reference: torch.Tensor) -> float:
    """[CLS] and [SEP] can be matched, but are not counted."""
    if min(len(candidate), len(reference)) <= 2:
        return 0.0
    cosines = candidate @ reference.T
    precision, recall = cosines[1:-1].amax(dim=1).mean(), cosines[:, 1:-1].amax(dim=0).mean()
    return float(2 * precision * recall / (precision + recall))
