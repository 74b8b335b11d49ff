"""The server's log."""

import logging

from noircode.permissions.secrets import mask_known

known_secrets: dict[str, str] = {}


class _Masking(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return mask_known(super().format(record), known_secrets)


def log_to_stderr() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Masking("%(asctime)s %(levelname)s %(name)s: %(message)s"))
    logging.basicConfig(handlers=[handler], level=logging.WARNING)
    logging.getLogger("noircode").setLevel(logging.INFO)
