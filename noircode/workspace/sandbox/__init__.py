"""Confine commands: bubblewrap on Linux, Seatbelt on macOS."""
