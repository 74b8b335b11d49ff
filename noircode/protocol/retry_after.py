"""Read how long a server asks us to wait."""

import math
import re
import time
from email.utils import parsedate_to_datetime


def delay_ms(text: str, unit_ms: int = 1000) -> int | None:
    """Of a number of units, or of an HTTP date, as `Retry-After` has them."""
    if re.fullmatch(r"[0-9]{1,12}(\.[0-9]+)?", text.strip()):
        return math.ceil(float(text) * unit_ms)
    try:
        return max(0, math.ceil((parsedate_to_datetime(text).timestamp() - time.time()) * 1000))
    except ValueError, OverflowError:
        return None
