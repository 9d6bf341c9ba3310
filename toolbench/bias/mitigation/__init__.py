"""Giving equivalent tools their fair share, in production."""

from toolbench.bias.mitigation.balancer import Balancer
from toolbench.bias.mitigation.client import wrap
from toolbench.bias.mitigation.normaliser import normalise
from toolbench.bias.mitigation.selector import ModelFilter
from toolbench.bias.mitigation.similarity import SimilarityFilter

__all__ = ["Balancer", "ModelFilter", "SimilarityFilter", "normalise", "wrap"]
