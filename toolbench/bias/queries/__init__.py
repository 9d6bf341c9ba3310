"""Queries for a cluster: written by a model, filled into templates, or read from the user's file."""
