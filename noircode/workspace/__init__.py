"""Files, processes, snapshots and the sandbox."""
