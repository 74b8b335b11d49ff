"""Tell from a provider's error whether to retry, compact or stop, and what the user can do."""

import re
from collections.abc import Mapping
from typing import Any, Literal

from noircode.protocol.messages import Json
from noircode.protocol.retry_after import delay_ms
from noircode.protocol.text import printable
from noircode.providers.wire import decode
from noircode.runtime.model import ModelError

Kind = Literal["transient", "overflow", "auth", "quota", "invalid"]

MAX_MESSAGE = 600

_OVERFLOW_CODES = {"context_length_exceeded", "exceed_context_size_error", "request_too_large"}
_OVERFLOW = re.compile(
    r"prompt (is )?too long|exceeds? (the )?(available )?context (window|size|limit)"
    r"|maximum (context|prompt) length|input token count.{0,40}exceeds|reduce the length of the messages"
    r"|(greater|longer) than the context length|context size has been exceeded|trying to keep the first",
    re.IGNORECASE,
)
_WINDOW = re.compile(
    r"(?:maximum (?:context|prompt) length is|context size \(|tokens allowed \(|context length of(?: only)?"
    r"|n_ctx:) ?(\d{3,9})|> (\d{3,9}) maximum|(\d{3,9}) maximum context length"
)
_QUOTA_CODES = {"insufficient_quota", "billing_not_active", "billing_error", "credit_balance_exhausted"}
_QUOTA = re.compile(r"credit balance is too low|reached your specified .{0,20}usage limits|^Request too large")
_AUTH_CODES = {"authentication_error", "invalid_api_key", "API_KEY_INVALID", "UNAUTHENTICATED"}
_AUTH = re.compile(r"(incorrect|invalid) api key|api key (not valid|expired)", re.IGNORECASE)
_INVALID_CODE = re.compile(r"invalid|not_found|permission|policy|image|mismatch")  # where no status says
_FLUKE_CODES = {"tool_use_failed"}  # the model wrote a bad call


def classify(body: Any, status: int | None, headers: Mapping[str, str], provider: str) -> ModelError:
    """`body` is bytes or parsed JSON; `status` is None for an error inside a stream."""
    error = _error_object(body)
    said = " ".join(printable(str(error.get("message") or "")).split())
    if status is None and isinstance(code := error.get("code"), int) and 400 <= code < 600:
        status = code
    wait = _retry_after_ms(error, headers)
    kind = _kind(error, said, status, wait, headers.get("x-should-retry"))
    heading = f"{provider} answered {status}" if status else f"{provider} reported an error"
    said = said[:MAX_MESSAGE].rstrip(".") or "no reason given"
    message = f"{heading}: {said}. {_advice(kind, status, provider)}".strip()
    if kind == "overflow":
        return ModelError(kind, message, status, window=_window(error, said))
    return ModelError(kind, message, status, wait if kind == "transient" else None)


def _error_object(body: Any) -> Json:
    if isinstance(body, bytes):
        try:
            body = decode(body)
        except ValueError, RecursionError:
            return {"message": re.sub(r"<[^<>]*>", " ", body.decode(errors="replace"))}
    if isinstance(body, list) and body:
        body = body[0]
    if isinstance(body, dict):
        body = body.get("error") or body.get("detail") or body
    if not isinstance(body, dict):
        return {"message": body}
    # OpenRouter's own message is only "Provider returned error".
    if isinstance(metadata := body.get("metadata"), dict) and metadata.get("raw"):
        return {**body, "message": f"{body.get('message')}: {metadata['raw']}"}
    return body


def _details(error: Json) -> list[Json]:
    details = error.get("details")
    return [item for item in (details if isinstance(details, list) else [details]) if isinstance(item, dict)]


def _kind(error: Json, said: str, status: int | None, wait: int | None, should_retry: str | None) -> Kind:
    codes = {str(error.get(name)) for name in ("type", "code", "status")}
    codes |= {str(detail.get(name)) for detail in _details(error) for name in ("error_code", "reason")}
    if _out_of_quota(error, codes, said) or (status == 402 and wait is None):
        return "quota"
    if codes & _OVERFLOW_CODES or status == 413 or (status != 429 and _OVERFLOW.search(said)):
        return "overflow"
    if status == 401 or codes & _AUTH_CODES or (status in (400, 403) and _AUTH.search(said)):
        return "auth"
    if should_retry in ("true", "false"):
        return "transient" if should_retry == "true" else "invalid"
    if status is None:
        return "invalid" if any(map(_INVALID_CODE.search, codes)) else "transient"
    if status in (402, 408, 409, 429) or (status >= 500 and status != 501) or codes & _FLUKE_CODES:
        return "transient"
    return "auth" if status == 403 else "invalid"


def _out_of_quota(error: Json, codes: set[str], said: str) -> bool:
    if codes & _QUOTA_CODES or any("spend_limit" in code for code in codes) or _QUOTA.search(said):
        return True
    violations = [str(detail.get("violations")) for detail in _details(error)]
    spent = any("PerDay" in text or "'quotaValue': '0'" in text for text in violations)
    return spent or ("RESOURCE_EXHAUSTED" in codes and bool(re.search(r"limit: 0\b", said)))


def _advice(kind: Kind, status: int | None, provider: str) -> str:
    if kind == "auth":
        return f"Check the key and what it may use, or run `noircode auth login {provider}`."
    if kind == "quota":
        return "Add credit or raise the limit with the provider, or choose another model."
    if status == 404:
        return "Check the model's name with `noircode models`, and the provider's `base_url` and `api`."
    if status and 300 <= status < 400:
        return "Redirects are not followed: set `base_url` to the final address."
    return ""


def _window(error: Json, said: str) -> int | None:
    if isinstance(size := error.get("n_ctx"), int) and size > 0:
        return size
    found = _WINDOW.search(said)
    return int(next(filter(None, found.groups()))) if found else None


def _retry_after_ms(error: Json, headers: Mapping[str, str]) -> int | None:
    asked = [
        delay_ms(headers.get("retry-after-ms", ""), 1),
        delay_ms(headers.get("retry-after", "")),
        *(delay_ms(str(detail.get("retryDelay")).removesuffix("s")) for detail in _details(error)),
    ]
    return next((wait for wait in asked if wait is not None), None)
