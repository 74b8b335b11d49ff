"""Tell which files and values are secret, and mask them in text."""

import os
import re
from collections.abc import Mapping

SHORTEST = 8  # anything shorter, such as the key "none", would mask ordinary words
MASK = re.compile(r"\[noircode-masked:[^\]\s]+\]")

# What local model servers tell their users to give as a key.
_PLACEHOLDERS = ("lm-studio", "lmstudio", "not-needed", "sk-no-key-required", "placeholder", "anything")
_ENV_FILE = re.compile(r"\.env([._-].*)?|.+\.env|\.envrc|\.dev\.vars")
_KEY_FILE = re.compile(
    r"id_(rsa|dsa|ecdsa|ed25519)(_sk)?|.+\.(key|p12|pfx)|.*(key|private).*\.pem"
    r"|\.(netrc|pgpass|pypirc|git-credentials)"
)
_SAMPLE = re.compile(r"(^|[._-])(example|sample|template|dist|defaults|schema)([._-]|$)")


def is_env_file(name: str) -> bool:
    name = name.lower()
    return _ENV_FILE.fullmatch(name) is not None and not _SAMPLE.search(name)


def env_files_among(names: list[str]) -> list[str]:
    """Most folders have none, and one search of all the names tells."""
    together = "/".join(names).lower()
    return list(filter(is_env_file, names)) if ".env" in together or ".dev.vars" in together else []


def is_secret_file(path: str) -> bool:
    name = os.path.basename(path)
    secret = is_env_file(name) or _KEY_FILE.fullmatch(name.lower()) is not None
    return secret and not os.path.isdir(path)  # `.env` is also a common name for a virtual environment


def mask_for(label: str) -> str:
    return f"[noircode-masked:{'_'.join(label.replace(']', '').split()) or 'secret'}]"


def known_masks(secrets: Mapping[str, str]) -> dict[str, str]:
    return {value: mask_for(label) for label, value in secrets.items() if _is_real(value)}


def _is_real(key: str) -> bool:
    return len(key) >= SHORTEST and key.lower() not in _PLACEHOLDERS


def apply_masks(text: str, masks: Mapping[str, str]) -> str:
    """`masks` maps each secret to what is shown in its place."""
    if not (present := [secret for secret in masks if secret in text]):
        return text
    longest_first = "|".join(map(re.escape, sorted(present, key=len, reverse=True)))
    return re.sub(longest_first, lambda match: masks[match[0]], text)


def mask_known(text: str, secrets: Mapping[str, str]) -> str:
    """Without the given secrets, which are keyed by variable or label."""
    return apply_masks(text, known_masks(secrets))
