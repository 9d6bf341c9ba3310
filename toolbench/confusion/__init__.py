"""Whether a model understands tools or matches keywords: the right tool among its near-synonyms."""

from toolbench.confusion.interface import (
    evaluate,
    figures,
    load_dataset,
    make_dataset,
    predict,
    sample_dataset,
    save_dataset,
)

__all__ = ["evaluate", "figures", "load_dataset", "make_dataset", "predict", "sample_dataset", "save_dataset"]
