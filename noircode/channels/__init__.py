"""Verify and normalize a provider's request; send the reply."""
