"""Measuring a fix, and the filters that need a model. The fix itself is in toolbench.balance."""
