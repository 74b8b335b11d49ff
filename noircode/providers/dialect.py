"""The ways in which servers of one API differ."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Dialect:
    key_header: str | None = None  # in place of the API's usual header
    session_header: str | None = None  # keeps a session on one cache
    summarise_reasoning: bool = True  # OpenAI refuses this to unverified organisations
    # The rest is about Chat Completions.
    max_output_field: str = "max_tokens"
    ask_for_usage: bool = True
    nested_effort: bool = False  # `reasoning: {effort}` for `reasoning_effort`
    echo_reasoning: bool = True
    always_echo_reasoning: bool = False  # every assistant message needs `reasoning_content`
    mark_claude_cache: bool = False
    short_call_ids: bool = False  # nine letters and digits
    alternate_roles: bool = False  # a user message may follow only an assistant message
    require_finish_reason: bool = True
    empty_is_overflow: bool = False
