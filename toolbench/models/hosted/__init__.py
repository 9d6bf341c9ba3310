"""Models behind an HTTP API, in three wire formats."""
