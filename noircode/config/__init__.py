"""Find, merge and validate settings."""
