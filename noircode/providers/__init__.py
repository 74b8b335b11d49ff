"""Four model APIs as one stream of parts."""

import sys

# httpx imports its optional command line (rich, click, pygments) unless that fails. Make it fail.
sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
