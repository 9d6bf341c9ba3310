"""Comparing search strategies on whole tasks."""

from toolbench.agents.interface import run_agents

__all__ = ["run_agents"]
