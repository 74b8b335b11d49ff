"""A scripted model and the store's behavioural suite. Neither needs a test framework."""

from noircode.testing.model import Call, Raw, Refuse, Say, ScriptedModel
from noircode.testing.stores import STORE_CHECKS

__all__ = ["STORE_CHECKS", "Call", "Raw", "Refuse", "Say", "ScriptedModel"]
