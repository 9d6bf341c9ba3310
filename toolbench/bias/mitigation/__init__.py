"""A released import path. These live in toolbench.balance and toolbench.mitigation."""

from toolbench.balance import Balancer, normalise, wrap
from toolbench.mitigation.selector import ModelFilter
from toolbench.mitigation.similarity import SimilarityFilter

__all__ = ["Balancer", "ModelFilter", "SimilarityFilter", "normalise", "wrap"]
