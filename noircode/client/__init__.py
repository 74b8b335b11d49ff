"""Find or start the server, call it and follow it."""
