"""The coding tools, one module each."""
