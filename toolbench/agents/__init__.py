"""Comparing search strategies on whole tasks."""
