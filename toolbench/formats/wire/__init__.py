"""The three wire formats of model providers, and the schemas that each accepts."""
