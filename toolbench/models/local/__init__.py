"""Models whose weights are at hand. Importing any module here imports torch."""
