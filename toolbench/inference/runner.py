"""A released import path. RunOptions lives in toolbench.runner."""

from toolbench.runner.options import RunOptions

__all__ = ["RunOptions"]
