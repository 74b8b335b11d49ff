"""The per-user server."""
