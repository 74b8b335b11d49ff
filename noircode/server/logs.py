"""The server's log."""

import logging

from noircode.agent.coder import seen_secrets
from noircode.permissions.secrets import mask_known


class _Masking(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        text = super().format(record)
        for secret, label in list(seen_secrets.items()):
            text = mask_known(text, {label: secret})
        return text


def log_to_stderr() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Masking("%(asctime)s %(levelname)s %(name)s: %(message)s"))
    logging.basicConfig(handlers=[handler], level=logging.WARNING)
    logging.getLogger("noircode").setLevel(logging.INFO)
    logging.getLogger("mcp").setLevel(logging.CRITICAL)  # We report a lost connection ourselves, in one line.
