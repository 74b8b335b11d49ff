"""Identifiers and the clock."""

import os
import time


def now_ms() -> int:
    return time.time_ns() // 1_000_000


def new_id(prefix: str) -> str:
    """A unique id such as `ses_…` that sorts by creation time."""
    return f"{prefix}_{time.time_ns() // 1000:014x}{os.urandom(5).hex()}"
