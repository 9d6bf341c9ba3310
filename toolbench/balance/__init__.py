"""Giving equivalent tools their fair share, in production. It needs the standard library only."""

from toolbench.balance.balancer import Balancer
from toolbench.balance.client import wrap
from toolbench.balance.functions import Member, NoProviderError, routed
from toolbench.balance.normaliser import normalise

__all__ = ["Balancer", "Member", "NoProviderError", "normalise", "routed", "wrap"]
