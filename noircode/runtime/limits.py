"""The bounds of a turn. The defaults stop a runaway, never a long and healthy turn."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Limits:
    max_steps: int = 10_000  # model steps in one turn
    run_timeout_ms: int = 24 * 3_600_000  # a turn's working time; waiting for people is free
    delivery_timeout_ms: int = 30_000  # one attempt to send a reply
    history_messages: int = 2_000  # in the model's context
    tool_result_bytes: int = 50_000  # of one result in the model's context
    max_attempts: int = 5  # crashes or errors in a row before a job is dead
    delivery_attempts: int = 60  # before a reply is dead: about two days of them
    model_retries: int = 8  # of one model step
    retry_wait_ms: int = 300_000  # a provider that asks for a longer wait ends the turn

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            least = 0 if name in ("model_retries", "retry_wait_ms") else 1
            if not isinstance(value, int) or value < least:
                raise ValueError(f"Limits.{name} must be a whole number of at least {least}, not {value!r}.")
