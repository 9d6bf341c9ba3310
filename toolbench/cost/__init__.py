"""Cost per correct: which model picks the right call most cheaply."""

from toolbench.cost.configuration import Configuration
from toolbench.cost.interface import run_cost

__all__ = ["Configuration", "run_cost"]
