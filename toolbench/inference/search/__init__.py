"""Solving a task in several steps: the tree, the step that all strategies share, and the strategies."""

from toolbench.inference.search.strategy import Strategy
from toolbench.inference.search.tree import Node

__all__ = ["Node", "Strategy"]
