"""A local coding agent on a durable job runtime."""

__version__ = "0.1.0"
