"""Learn what commands and tools do to files, keep it, and take it back. See docs/undo.md."""
