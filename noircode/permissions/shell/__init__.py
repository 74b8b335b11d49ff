"""Judge a shell command by everything in it."""
