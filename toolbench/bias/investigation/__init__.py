"""A released import path, for its figures."""
