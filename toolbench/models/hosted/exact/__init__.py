"""Exact choice through a server that gives the probabilities of tokens."""
