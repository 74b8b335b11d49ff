"""Verify and normalize a provider's request, and send the reply."""

from noircode.channels.github import GitHub
from noircode.channels.slack import Slack
from noircode.channels.webhook import Webhook

__all__ = ["GitHub", "Slack", "Webhook"]
