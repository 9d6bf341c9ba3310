"""The CI gate: whether a run or a log passes, and why not. docs/gate.md describes it."""
