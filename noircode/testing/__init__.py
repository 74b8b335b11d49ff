"""A scripted model and the store's behavioural suite."""

from noircode.testing.model import Call, Raw, Refuse, Say, ScriptedModel

__all__ = ["Call", "Raw", "Refuse", "Say", "ScriptedModel"]
