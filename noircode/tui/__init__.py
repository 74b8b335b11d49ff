"""The full-screen and inline interfaces."""
