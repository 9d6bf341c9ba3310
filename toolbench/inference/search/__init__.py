"""Solving a task in several steps: the tree, the step that all strategies share, and the strategies."""
